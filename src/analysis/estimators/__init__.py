"""From a run table to a result, which knows its runs and doubts, and says and draws itself."""
