"""The modes in which a run is one load of a file or a page, from a cold start."""
