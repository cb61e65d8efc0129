"""A simulated server under a rising load, and its requests in the files of three tools.

The server takes one request at a time, for 20 ms on average, so it gives 50 a second. Users think
for 0.38 s on average, so its knee lies at 20 users.
"""

import heapq
import json

import numpy as np
import pandas as pd

CAPACITY, KNEE, SERVICE_S, THINK_S = 50, 20, 0.02, 0.38
EPOCH = 1_760_000_000
COSTS = {"/items": 0.5, "/search": 1.5}
RANKS = [50, 66, 75, 80, 90, 95, 98, 99, 99.9, 99.99, 100]


def rising(heaviest=60, seconds=90):
    return np.linspace(1, heaviest, seconds).round().astype(int)


def closed_loop(users, seed=0, slowdown=lambda time_s, users: 1, longest_wait_s=np.inf, pace_s=0):
    """The requests of `users[second]` users. One that would wait too long fails at once.

    All users together send at most one request in `pace_s`.
    """
    rng = np.random.default_rng(seed)
    due = [(rng.uniform(0, THINK_S), user) for user in range(max(users))]
    heapq.heapify(due)
    free_s, paced_s, rows = 0.0, 0.0, []
    while due[0][0] < len(users):
        start_s, user = heapq.heappop(due)
        active = users[int(start_s)]
        if user >= active:
            heapq.heappush(due, (int(start_s) + 1 + rng.uniform(0, THINK_S), user))
            continue
        start_s = max(start_s, paced_s)
        paced_s = start_s + pace_s
        name = "/items" if rng.random() < 0.5 else "/search"
        ok = free_s - start_s <= longest_wait_s
        end_s = start_s + 0.001
        if ok:
            work_s = SERVICE_S * COSTS[name] * rng.uniform(0.5, 1.5) * slowdown(start_s, active)
            end_s = free_s = max(free_s, start_s) + work_s
        rows.append((start_s, end_s, name, ok, user, active))
        heapq.heappush(due, (end_s + THINK_S * rng.uniform(0.5, 1.5), user))
    return _as_requests(rows)


def open_loop(heaviest, seconds=90, most_waiting=40):
    """The requests of an arrival rate that rises evenly, and the times of those never sent."""
    rng = np.random.default_rng(0)
    arrivals_s = seconds * np.sqrt(np.linspace(0, 1, heaviest * seconds // 2, endpoint=False))
    free_s, rows, dropped_s = 0.0, [], []
    for start_s in arrivals_s:
        waiting = int(max(free_s - start_s, 0) / SERVICE_S)
        if waiting >= most_waiting:
            dropped_s.append(start_s)
            continue
        free_s = max(free_s, start_s) + SERVICE_S * rng.uniform(0.5, 1.5)
        rows.append((start_s, free_s, "/items", True, 0, waiting))
    return _as_requests(rows), dropped_s


def _as_requests(rows):
    requests = pd.DataFrame(rows, columns=["start_s", "end_s", "name", "ok", "user", "users"])
    requests["ms"] = 1e3 * (requests["end_s"] - requests["start_s"])
    return requests.sort_values("end_s", ignore_index=True)


def later(requests, by_s):
    return requests.assign(start_s=requests["start_s"] + by_s, end_s=requests["end_s"] + by_s)


def jmeter(requests):
    return pd.DataFrame(
        {
            "timeStamp": (1e3 * (EPOCH + requests["start_s"])).round().astype("int64"),
            "elapsed": requests["ms"].round().astype(int),
            "label": requests["name"],
            "responseCode": np.where(requests["ok"], 200, 503),
            "responseMessage": "OK",
            "threadName": "Users 1-" + requests["user"].astype(str),
            "success": np.where(requests["ok"], "true", "false"),
            "allThreads": requests["users"],
            "bytes": 100,
        }
    )


def k6(requests, dropped_s=()):
    def points(metric, time_s, value, **tags):
        stamp = EPOCH + np.asarray(time_s, dtype=float).astype("int64")
        return pd.DataFrame(
            {"metric_name": metric, "timestamp": stamp, "metric_value": value} | tags
        )

    users = requests.groupby(requests["end_s"].astype(int))["users"].last()
    status = np.where(requests["ok"], "200", "503")
    parts = [
        points("vus", users.index, users.to_numpy()),
        points(
            "http_req_duration",
            requests["end_s"],
            requests["ms"],
            name=requests["name"],
            status=status,
        ),
        points("data_received", requests["end_s"], 100),
        points("dropped_iterations", dropped_s, 1),
    ]
    table = pd.concat([part for part in parts if len(part)])
    return table.sort_values("timestamp", kind="stable").fillna("")


def k6_json(points):
    lines = []
    for metric, stamp, value, name, status in points.itertuples(index=False):
        time = f"{np.datetime64(stamp, 's')}Z"
        tags = {"name": name, "status": status} if name else {}
        data = {"time": time, "value": value, "tags": tags}
        lines.append(json.dumps({"metric": metric, "type": "Point", "data": data}))
    return "\n".join(lines) + "\n"


def locust_history(requests, full=False, interval_s=1.02):
    """The history, whose percentiles are of the last 10 s if it is `full`, and else of all."""
    parts = list(requests.groupby("name")) if full else []
    series = [
        (name, rows["end_s"].to_numpy(), rows["ms"].to_numpy(), ~rows["ok"].to_numpy())
        for name, rows in [*parts, ("Aggregated", requests)]
    ]
    rows = []
    for now_s in np.arange(1, requests["end_s"].max(), interval_s):
        users = requests["users"].iloc[requests["end_s"].searchsorted(now_s)]
        for name, end_s, ms, failed in series:
            first, count = end_s.searchsorted([now_s - 10 if full else 0, now_s])
            if first == count:
                continue
            kind = "" if name == "Aggregated" else "GET"
            percentiles = np.percentile(ms[first:count], RANKS, method="higher").round()
            totals = [count, failed[:count].sum(), np.median(ms[:count]), ms[:count].mean()]
            rows.append([int(EPOCH + now_s), users, kind, name, 1, *percentiles, *totals, 2])
    totals = ["Request Count", "Failure Count", "Median Response Time", "Average Response Time"]
    columns = ["Timestamp", "User Count", "Type", "Name", "Requests/s"]
    columns += [f"{rank}%" for rank in RANKS]
    columns += [f"Total {name}" for name in [*totals, "Average Content Size"]]
    return pd.DataFrame(rows, columns=columns)


def locust_stats(history):
    last = history.tail(1).drop(columns=["Timestamp", "User Count"])
    return last.rename(columns=lambda name: name.removeprefix("Total "))
