"""From raw HTTP benchmark output to answers with intervals. See docs/reference.md."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so that the command and the
# load generator start without pandas and SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
