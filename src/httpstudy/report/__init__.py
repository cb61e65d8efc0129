"""Notebooks in, one page out.

`catalogue` knows the notebooks, and `build` takes the steps: `typed_parameters` hands out `-p`,
`execute` runs a notebook in one of the `kernels`, `section` takes its answers, `summary` chooses
the first screen or gives `advice`, `page` and `text` write it, and `placing` puts the files where
they belong, from the `scratch` folder.
"""
