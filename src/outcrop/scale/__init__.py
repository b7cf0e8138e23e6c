"""Tables that are held in many files, or that memory cannot hold.

`inputs` finds the files, and `table` divides their rows into batches. `survey` fits a model, `scoring` turns
a batch into a part, and `output` keeps the parts. `workers` runs any such step on threads or on Dask.
"""
