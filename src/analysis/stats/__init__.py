"""From numbers to numbers with intervals. Nothing here words or draws. See docs/methods.md.

SciPy's parts and statsmodels load on first use, since `inspect` needs neither.
"""
