"""Scoring the papers' claims on measured runs."""
