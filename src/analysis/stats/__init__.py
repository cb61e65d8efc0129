"""Table in, result out. Nothing here knows of files or figures. See docs/methods.md.

SciPy's parts and statsmodels load on first use, since `inspect` needs neither.
"""
