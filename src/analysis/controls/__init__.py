"""The widgets of the notebook `explore`."""

from analysis.controls.widgets import controls

__all__ = ["controls"]
