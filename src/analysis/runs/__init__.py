"""A study becomes one row per run, with its factors, metrics and health.

`find` lists the runs and their files, `run_files` reads those, `metrics` reduces each run, and
`assemble` makes the table. `load` takes these steps, and `tables` reads a study's own table.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from analysis.runs.load import load_runs as load_runs
    from analysis.runs.load import read_study as read_study
    from analysis.runs.raw import RawRuns as RawRuns
    from analysis.runs.raw import response_sizes as response_sizes

# Imported on first use, so that workers, which only read files, start without pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={"load": ["load_runs", "read_study"], "raw": ["RawRuns", "response_sizes"]},
)
