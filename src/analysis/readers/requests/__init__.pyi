from .csv_log import CsvLog as CsvLog
from .log import Log as Log
from .reducer import reduce as reduce
from .rows import from_latency as from_latency
from .rows import outcome as outcome
from .rows import reject as reject
from .rows import require as require
from .rows import since_first as since_first
