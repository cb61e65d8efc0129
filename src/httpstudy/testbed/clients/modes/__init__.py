"""The testbed's own kinds of load, by the name that a plan gives as its `mode`."""

from httpstudy.testbed.clients.generator import Generator
from httpstudy.testbed.clients.loads.browser import Browser
from httpstudy.testbed.clients.loads.fetch import Download, Fetch
from httpstudy.testbed.clients.loads.nghttp import Nghttp
from httpstudy.testbed.clients.loads.single_load import SingleLoad
from httpstudy.testbed.clients.modes.idle import Idle
from httpstudy.testbed.clients.modes.linger import Linger
from httpstudy.testbed.clients.modes.mix import Mix
from httpstudy.testbed.clients.modes.request_loops import Reconnect, Reuse
from httpstudy.testbed.clients.modes.sustained import Sustained
from httpstudy.testbed.clients.users.simulation import Users

MODES: dict[str, Generator] = {
    "idle": Sustained(Idle),
    "linger": Sustained(Linger),
    "reconnect": Sustained(Reconnect),
    "reuse": Sustained(Reuse),
    "mix": Sustained(Mix),
    "download": SingleLoad(Download),
    "fetch": SingleLoad(Fetch),
    "browser": SingleLoad(Browser),
    "nghttp": SingleLoad(Nghttp),
    "users": Users(),
}
