"""Apache Otava's steps in many series. `history.py` runs this with the Python that has Otava.

It reads JSON with `series` and `p_value`, and writes the places of each series' steps.
The window and the least magnitude are Otava's defaults.
"""

import json
import sys

from otava.analysis import compute_change_points


def steps_in(values, p_value):
    found, _ = compute_change_points(values, max_pvalue=p_value)
    return [int(point.index) for point in found]


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    json.dump([steps_in(values, asked["p_value"]) for values in asked["series"]], sys.stdout)
