"""The modes in which a run is one load of a file or a page, from a cold start."""

from analysis.testbed.loads.browser import Browser
from analysis.testbed.loads.curl import Download, Fetch
from analysis.testbed.loads.load import Load
from analysis.testbed.loads.nghttp import Nghttp

LOADS: dict[str, type[Load]] = {
    "download": Download,
    "fetch": Fetch,
    "browser": Browser,
    "nghttp": Nghttp,
}
