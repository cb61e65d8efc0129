"""From a run table to its design: which column is what, its cells, and its pairs."""
