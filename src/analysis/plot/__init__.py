"""The look of figures, their panels, and the marks that results draw."""
