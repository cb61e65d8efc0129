"""The modes in which a run is one load of a file or a page, from a cold start."""

from httpstudy.testbed.loads.browser import Browser
from httpstudy.testbed.loads.curl import Download, Fetch
from httpstudy.testbed.loads.load import Load
from httpstudy.testbed.loads.nghttp import Nghttp

LOADS: dict[str, type[Load]] = {
    "download": Download,
    "fetch": Fetch,
    "browser": Browser,
    "nghttp": Nghttp,
}
