"""Per-request logs: every tool's rows take one shape, and one reducer gives their values.

A tool's module turns its file into batches of rows, polars frames with these columns:

- `line`: where the row stands in the file
- `latency_s`; and `start_s` and `end_s`, unless the tool records no clock
- `ok`: true, false, or null for a row that is no request, such as an idle connection
- where known: `bytes`, `protocol` as the tool spells it, and a `connection` id
- where known: `status`, and at least when the source is read `in_full`, `name`
- where a log may hold several tests: `test`, the name of each row's
- where a row stands for many requests: their number in `requests`, and `connections`

Only a few batches are in memory at a time, whatever the size of the log.
"""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that a study with no log is
# analysed without polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
