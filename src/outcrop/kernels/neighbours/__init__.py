"""The exact neighbour engine, on flat arrays. Methods reach it through `table.neighbours`.

These kernels share steps across files, which Numba's cache does not follow: after an edit to one, delete
this folder's __pycache__.
"""
