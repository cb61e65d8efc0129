"""The gate: measuring two builds in pairs until it is clear whether the second is worse."""
