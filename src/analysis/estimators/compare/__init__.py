"""Whether a candidate is worse than its baseline, cell by cell."""
