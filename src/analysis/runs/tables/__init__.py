"""A table of runs, as people save it, becomes a DataFrame under our names.

Whatever its format, it is first a `TextTable` (see `formats`), which knows the file and line of
each row. `convert` then leaves out what is no run, and gives each column its type.
"""
