"""Steps of the bundled notebooks that are too long for a cell."""

import lazy_loader

# The public names are in __init__.pyi, and each is imported on first use. No module here may have
# one of those names, since importing it would hide the function.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
