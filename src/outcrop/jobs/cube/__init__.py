"""Discovery-driven exploration of a fact table (Sarawagi, Agrawal and Megiddo, 1998).

`facts` sums facts into base cells, and nothing after it needs the facts again. `cube` forms any group-by from
those, `model` says what each of its cells should hold, and `search` keeps one exception for each event.
"""
