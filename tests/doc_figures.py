"""The source of each number in the README and the results, in the order of the page.

An entry is a few words of the page, then the values of all numbers from there to the next entry's
words. A row of a table stands for its estimate and bounds. A typed value is a label, a requirement
or a fact from a paper's text.
"""

import json
from pathlib import Path

import pandas as pd

from notebook_run import outputs

ROOT = Path(__file__).parents[1]
SERVERS, PROTOCOLS = ("proxygen", "nginx", "caddy"), ("h2", "h3")
STUDIES = ["proxygen", "thesis", "handshake", "headline-N", "mix", "servers", "loss", "stacks"]
STUDIES += ["winner", "persistence"]
VERDICTS = ["same size", "same direction only", "same direction but other size", "smaller or none"]
VERDICTS += ["contradicted", "inconclusive", "not tested"]


def rows(name, *cells):
    """The rows that have all these cells, in a notebook's `NAME-KEY` or a file of the project."""
    path = ROOT / name if "/" in name else outputs(name.partition("-")[0]) / f"{name}.csv"
    table = pd.read_csv(path)
    for cell in cells:
        table = table[(table == cell).any(axis=1)]
    return table


def only(values):
    (value,) = set(values)
    return value


def each_server(name, *cells):
    return [rows(name, server, *cells) for server in SERVERS]


def published(claim):
    return float(only(rows("claims", claim).published))


def folders(study):
    return list(ROOT.glob(f"data/{study.replace('N', '*')}"))


def recorded(key, inner=None):
    """What the provenance of every study that records it agrees on."""
    files = [folder / "provenance.json" for study in STUDIES for folder in folders(study)]
    found = [each[key] for file in files for each in json.loads(file.read_bytes())["sittings"]]
    return only([each[inner] for each in found if inner in each] if inner else found)


def crossover(server):
    if server != "caddy":
        return rows("crossover", server, "crossover").query("gso != 'on'")
    assert only(rows("crossover", server).verdict) == "none"
    return rows("crossover-ratios", server).file_size_kb.max()


def unequal(server, gso):
    return rows("handshake", server, gso).query("certificate in ('builtin', 'thesis')")


def pooled(server):
    return rows("agreement-combined", server, "combined").set_index("quantity")


def predicted(table):
    return table[["prediction_low", "prediction_high"]].stack()


def readme():
    yield "Python", 3.11
    yield "A thesis of", 2022
    yield "Published", *map(published, ("idle-memory-h2", "idle-memory-h3", "crossover"))
    for server in SERVERS:
        yield "Measured", *(rows("memory", server, p) for p in PROTOCOLS), crossover(server)
        yield "Predicted", predicted(pooled(server))
    yield "in which", 95
    yield "With it on", *(unequal(server, "on").estimate for server in SERVERS[:2])
    yield "more slowly", rows("agreement-studies", "nginx", "headline-1", "crossover").estimate
    yield "virtual machines", recorded("cpus")


def method():
    for study in STUDIES:
        tables = [pd.read_csv(folder / "runs.csv") for folder in folders(study)]
        yield f"| `{study}`", *only((len(runs), runs.repetition.nunique()) for runs in tables)
    yield "virtual machine", recorded("cpus")
    for name in ("nginx", "Caddy", "Apache", "OpenLiteSpeed"):
        yield name, recorded("server_versions", name.lower())
    yield "rates vary", *100 * rows("planning-repetitions").noise.agg(["min", "max"])


def lost_requests():
    """Labels, and two bounds from the summed response times in the last run's raw log."""
    yield "In `runs", "0066"
    yield "datagrams from them", "0178", "0449", "0480"
    log = pd.read_csv(ROOT / "data/thesis/runs/0480/client.csv.gz")
    run = rows("data/thesis/reduced.csv", "runs/0480").iloc[0]
    busy_slots = (log.requests * log.latency_s).sum() / run.duration_s
    missing_percent = 100 * (1 - busy_slots / run.connections)
    cell = rows("data/thesis/reduced.csv", "requests", "nginx", "h2").query("connections == 128")
    share_of_mean = run.requests_per_s / cell.requests_per_s.sum()
    yield "In the third", missing_percent, missing_percent * share_of_mean


def thesis():
    yield "ran proxygen", 8, 60
    sweep = rows("data/proxygen/reduced.csv", "file_size")
    assert not rows("data/proxygen/reduced.csv").client_limited.any()
    yield "on loopback", round(sweep.duration_s.min()), only(sweep.server_cores)
    for protocol in PROTOCOLS:
        *exact, caddy = each_server("descriptors", protocol)
        exact = [only(row[["estimate", "low", "high"]].round(2).squeeze()) for row in exact]
        yield f"Descriptors per HTTP/{protocol[1]}", published(f"fds-{protocol}"), *exact, caddy
    for p in PROTOCOLS:
        yield f"idle HTTP/{p[1]}", published(f"idle-memory-{p}"), *each_server("memory", p)
    for words, scenario in (("New", "concurrency"), ("Requests a second,", "requests")):
        for p in PROTOCOLS:
            theirs = rows("data/published/kutter-2022/runs.csv", scenario, p)
            limit = theirs[theirs.connections.isna()].requests_per_s
            yield f"{words} HTTP/{p[1]}", limit, *each_server("saturation", scenario, p)
    yield "CPU per", *(rows("saturation-cpu-ratios", f"{s}, requests") for s in SERVERS)
    yield "Crossover", published("crossover"), *map(crossover, SERVERS)
    for size, drops in rows("saturation-buffer").groupby("udp_buffer_kib").udp_drops:
        yield "With", size, drops


def causes():
    yield "| 8 threads", rows("memory-causes", "proxygen, idle_threads")
    for words, change in {
        "jemalloc": "allocator",
        "one burst": "burst",
        "narrow": "client, window_kib 16",
        "wide": "client, window_kib 16,384",
        "request first": "request",
    }.items():
        yield words, rows("memory-causes", f"proxygen, idle_{change}")
    yield "Unequal certificates", unequal("nginx", "off")
    yield "offload on", unequal("proxygen", "on"), unequal("nginx", "on")
    assert "crossover" not in set(rows("handshake", "ecdsa").verdict)
    builtin, one = (
        rows("crossover-ratios", f"proxygen, certificate {name}, gso off")
        for name in ("builtin", "ecdsa")
    )
    assert set(one.lead) == {"h2"} and one.high.iloc[0] < builtin.ratio.iloc[0] ** 0.5
    yield "offload off. At", one.file_size_kb.min(), builtin[:1], one[:1]
    yield "The explanation is", 5, 5, 5


def studies():
    yield "should land", 19, 20
    for server in SERVERS:
        for _, row in pooled(server).groupby(level=0, sort=False):
            yield f"| {server.replace('caddy', 'Caddy')}", row.n_studies, row, predicted(row)
    yield "In `earlier`", rows("agreement-studies", "earlier", "KiB")
    yield "In `headline-1`", rows("agreement-studies", "nginx", "headline-1", "crossover")
    slow, fast = (
        rows(f"data/headline-{n}/reduced.csv", "file_size", "nginx", "h2").cpu_s_per_request.mean()
        for n in (1, 2)
    )
    assert slow > 2 * fast
    assert rows("agreement-studies", "nginx", "headline-3", "crossover").estimate.isna().item()


def networks():
    cells = rows("winner")
    far = cells[cells.rtt_ms > rows("winner", "h2").rtt_ms.max()]
    yield "round trip of", far.rtt_ms.min(), sum(far.verdict == "h3"), len(far)
    yield "HTTP/1.1, unshaped", 1, rows("claims", "h3-faster-unshaped")
    yield "café WiFi", 1, rows("claims", "no-winner-cafe")
    yield "nginx, unshaped", 1, rows("claims", "openlitespeed-unshaped")
    yield "café WiFi", 1, rows("claims", "openlitespeed-shaped")
    yield "HTTP/2, unshaped", 1, rows("claims", "time-h3-h2-unshaped")
    for words, claim in {
        "HTTP/1.1, 10% loss": "time-h3-h1.1-loss10",
        "tuned against stock TCP, LTE": "lte-tuned-stock",
        "QUIC against stock TCP, LTE": "lte-quic-stock",
        "QUIC against tuned TCP": "mss-quic-tuned",
        "Packets": "fewer-packets",
        "pipelined connection": "memory-h1.1",
    }.items():
        yield words, published(claim), rows("claims", claim)
    yield "too little memory", 1, rows("claims", "disk-slows-h1.1")
    tried = rows("data/loss/runs.csv").link_loss_percent
    estimate = only(rows("loss-overtaking", "all loads").estimate)
    yield "overtaken", tried[tried > estimate].min(), tried[tried < estimate].max()


def claims():
    card = rows("claims")
    for paper, own in [*card.groupby("paper"), ("all", card)]:
        counts = own.groupby("verdict").changes_with_group.agg(["size", "sum"])
        cells = counts.reindex(VERDICTS, fill_value=0).to_numpy()
        shown = [n for size, changing in cells for n in ([size, changing] if changing else [size])]
        yield f"| {paper.partition('-')[0].title()}", *shown
    yield "Several groups fit", card.other_groups.count(), card.changes_with_group.sum()


def capacity():
    for server in ("nginx", "Caddy"):
        for protocol in PROTOCOLS:
            errors = rows("capacity-errors", server.lower(), protocol).set_index("resource")
            words = f"{server}, HTTP/{protocol[1]}"
            yield words, errors.loc[["cores", "memory", "descriptors"], "error, %"]


PAGES = {
    "README.md": [readme],
    "docs/results.md": [method, lost_requests, thesis, causes, studies, networks, claims, capacity],
}
