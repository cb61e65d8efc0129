"""The error that ends one run, and not the study."""


class RunFailed(Exception):
    """Why a run has no metrics. It is stored with the run, and measuring goes on."""
