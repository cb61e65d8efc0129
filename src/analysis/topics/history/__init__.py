"""The steps of the notebook `history`: putting runs in order, parting series, and summing up."""
