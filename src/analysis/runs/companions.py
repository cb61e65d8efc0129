"""Files that a tool writes beside the one that holds a run's results."""

import re
from collections.abc import Iterable

# `locust --csv NAME` writes these and NAME_stats.csv, which has the run's exact totals.
_LOCUST_COMPANION = re.compile(r"_(?:stats_history|failures|exceptions)(?=\.csv(?:\.gz)?$)")


def companions_among(names: Iterable[str], results: Iterable[str]) -> set[str]:
    """Return those of the files `names` that only accompany one of the files `results`."""
    plain_results = {name.removesuffix(".gz") for name in results}
    companions = set()
    for name in names:
        main_name = _LOCUST_COMPANION.sub("_stats", name)
        if main_name != name and main_name.removesuffix(".gz") in plain_results:
            companions.add(name)
    return companions
