"""What the client does with its connections. A mode subclasses `Mode` and is listed in `MODES`."""

from httpstudy.testbed.modes.mix import Mix
from httpstudy.testbed.modes.plain import Idle, Mode, Reconnect, Reuse, Window

__all__ = ["MODES", "Window"]

MODES: dict[str, type[Mode]] = {"idle": Idle, "reconnect": Reconnect, "reuse": Reuse, "mix": Mix}
