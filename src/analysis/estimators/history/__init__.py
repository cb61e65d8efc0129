"""The estimator `find_steps`: the steps and the drift of one series of a history."""
