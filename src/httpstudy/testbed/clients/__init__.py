"""The sources of load: the testbed's own modes, and the tools that a plan names."""
