"""Steps and drift in a series whose noise is correlated: which there are, where, and how large."""
