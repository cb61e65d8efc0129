"""From a plan's TOML file to its conditions. See docs/measuring.md.

`loading` reads the file, and `migration` sorts it into a `Document`. The `*_tables` modules turn
its tables into servers, requests, clients, networks and sites. `scenarios` checks each scenario's
keys, and `crossing` makes conditions of them.
"""

from httpstudy.testbed.plan.loading import load_plan
from httpstudy.testbed.plan.migration import FORMAT
from httpstudy.testbed.plan.model import Plan

__all__ = ["FORMAT", "Plan", "load_plan"]
