"""Notebooks in, one page out."""
