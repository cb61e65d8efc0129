"""Notebooks in, one page out.

`catalogue` knows the notebooks, and `build` takes the steps: `typed_parameters` hands out `-p`,
`execute` runs a notebook, `section` takes its answers, `summary` chooses the first screen, `page`
and `text` write it, and `placing` puts the files where they belong, from the `scratch` folder.
"""
