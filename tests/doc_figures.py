"""The source of each number in the README and the results, in the order of the page.

An entry is a few words of the page, then the values of all numbers from there to the next entry's
words. A row of a table stands for its estimate and bounds. A typed value is a label, a requirement
or a fact from a paper's text.
"""

import json
from pathlib import Path

import pandas as pd

from analysis.claims.verdicts import ALL as VERDICTS
from notebook_run import outputs

ROOT = Path(__file__).parents[1]
SERVERS, PROTOCOLS = ("proxygen", "nginx", "caddy"), ("h2", "h3")
STUDIES = ["proxygen", "thesis", "handshake", "headline-N", "mix", "servers", "loss", "stacks"]
STUDIES += ["winner", "persistence", "keys", "proxygen-whole", "servers-unshaped", "loss-between"]
STUDIES += ["sites", "bottlenecks"]


def rows(name, *cells, study=""):
    """The rows that have all these cells, in a notebook's `NAME-KEY` or a file of the project."""
    path = ROOT / name if "/" in name else outputs(name.partition("-")[0], study) / f"{name}.csv"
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
    return rows("crossover", server, "crossover").query("gso != 'on'")


def swept(model):
    """The sweep's crossover in rows of the model's table."""
    return model[["measured", "measured_low", "measured_high"]].stack()


def burst(threads):
    return rows("memory-causes", f"proxygen, idle_burst, 25,600 KiB, server_threads {threads}")


def pooled(server):
    return rows("agreement-combined", server, "combined").set_index("quantity")


def predicted(table):
    return table[["prediction_low", "prediction_high"]].stack()


def readme():
    yield "Python", 3.11
    yield "A thesis of", 2022
    yield "Published", *map(published, ("idle-memory-h2", "idle-memory-h3", "crossover"))
    for server in SERVERS:
        model = rows("handshake-model", server, "off", "rsa4096")
        yield "Measured", *(rows("memory", server, p) for p in PROTOCOLS), swept(model)
    yield "held to", only(rows("data/keys/runs.csv").server_cores)
    yield "crossover is at", only(rows("replication", "kB").estimate)
    errors = rows("handshake-model")["error, %"].dropna().abs().sort_values()
    yield "was within", 20, sum(errors <= 20), len(errors), errors.iloc[-2]
    yield "In one burst", burst(1).query("protocol == 'h3'")
    yield "virtual machines", recorded("cpus")


def method():
    for study in STUDIES:
        tables = [pd.read_csv(folder / "runs.csv") for folder in folders(study)]
        yield f"| `{study}`", *only((len(runs), runs.repetition.nunique()) for runs in tables)
    yield "virtual machines", recorded("cpus")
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
    yield "CPU it had", only(sweep.server_cores)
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
            whole_core = rows("saturation", scenario, p, study="proxygen-whole")
            _throttled, *others = each_server("saturation", scenario, p)
            yield f"{words} HTTP/{p[1]}", limit, whole_core, *others
    yield "CPU per", *(rows("saturation-cpu-ratios", f"{s}, requests") for s in SERVERS)
    yield "Crossover", published("crossover"), *map(crossover, SERVERS[:2])
    assert only(rows("crossover", "caddy").verdict) == "none"
    largest = rows("crossover-ratios", "caddy").tail(1)
    yield "largest size", largest.file_size_kb, largest
    buffers = rows("saturation-buffer", study="proxygen-whole")
    yield "With a buffer", buffers[["udp_buffer_kib", "udp_drops"]].stack()


def causes():
    yield "the memory at", 500, rows("memory-at-500", "proxygen").estimate
    yield "| 8 threads", rows("memory-causes", "proxygen, idle_threads")
    yield "jemalloc", rows("memory-causes", "proxygen, idle_allocator")
    yield "one burst", burst(1)
    yield "burst on 8 threads", burst(8)
    for words, change in {
        "narrow": "client, window_kib 16",
        "wide": "client, window_kib 16,384",
        "request first": "request",
    }.items():
        yield words, rows("memory-causes", f"proxygen, idle_{change}")
    assert "crossover" not in set(rows("handshake", "ecdsa").verdict)
    builtin, one = (
        rows("crossover-ratios", f"proxygen, certificate {name}, gso off")
        for name in ("builtin", "ecdsa")
    )
    assert set(one.lead) == {"h2"} and one.high.iloc[0] < builtin.ratio.iloc[0] ** 0.5
    yield "bundled runs. At", one.file_size_kb.min(), builtin[:1], one[:1]


def two_costs():
    yield "one machine with", only(rows("data/keys/runs.csv").server_cores)
    crossing, without = rows("handshake-model", "crossover"), rows("handshake-model", "none")
    for server in SERVERS[:2]:
        for _, row in crossing[crossing.server == server].groupby(level=0):
            yield f"| {server} | {only(row.gso)}", row, swept(row), row["error, %"]
            assert (only(row["error, %"]) > 0) == (server == "nginx")
    assert (crossing.low < crossing.measured_high).all()
    assert (crossing.measured_low < crossing.high).all()
    yield "its aim", 20, sum(crossing.verdict == "fails"), len(crossing)
    assert set(rows("handshake-model", "ecdsa").verdict) == {"holds"}
    yield "costs. Of the", len(without), sum(without.verdict == "holds")
    assert len(rows("handshake-model", "not scored")) == 1
    handshake_ms = 1e3 * (8 / 673 - 7.2 / 3854)
    mb_ms = 1e3 * (7.2 * (1 / 254 - 1 / 1403) - 8 * (1 / 485 - 1 / 643)) / 0.9
    yield "two costs at", handshake_ms, mb_ms, 1e3 * handshake_ms / mb_ms, published("crossover")


def studies():
    yield "should land", 19, 20
    for server in SERVERS:
        for _, row in pooled(server).groupby(level=0, sort=False):
            if (server, row.index[0]) != ("nginx", "crossover"):
                yield f"| {server.replace('caddy', 'Caddy')}", row.n_studies, row, predicted(row)
    others = rows("agreement-studies", "nginx", "crossover").query("study != 'headline-1'")
    assert others.estimate.count() == 4
    yield "Four studies", others.estimate.agg(["min", "max"])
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
    yield "HTTP/1.1, at", 300, 2, 1, rows("claims", "h3-faster-unshaped")
    yield "café WiFi", 1, rows("claims", "no-winner-cafe")
    yield "on the fast link", 1, rows("claims", "openlitespeed-unshaped")
    yield "café WiFi", 1, rows("claims", "openlitespeed-shaped")
    yield "HTTP/2, unshaped", 1, rows("claims", "time-h3-h2-unshaped")
    yield "at 5% loss", 1, rows("claims", "time-h3-h2-loss5")
    between = rows("loss-between")
    yield "at 6.5% loss", between[between.link_loss_percent == 6.5]
    for words, claim in {
        "HTTP/1.1, 10% loss": "time-h3-h1.1-loss10",
        "tuned against stock TCP, LTE": "lte-tuned-stock",
        "QUIC against stock TCP, LTE": "lte-quic-stock",
        "QUIC with BBR against": "lte-quic-bbr-stock",
        "QUIC against tuned TCP": "mss-quic-tuned",
        "Packets": "fewer-packets",
        "pipelined connection": "memory-h1.1",
    }.items():
        yield words, published(claim), rows("claims", claim)
    yield "CPU as the limit", 1, rows("claims", "cpu-bound")
    yield "too little memory", 1, rows("claims", "disk-throughput")
    unrelayed = rows("data/servers-unshaped/reduced.csv", "no-delay", "nginx")
    medians = unrelayed.groupby("protocol").last_byte_s.median()
    yield "no relay", medians["h3"] / medians["h1.1"]
    assert set(between.lead.dropna()) == {"h3"}
    yield "to lead from", between.dropna(subset="lead").link_loss_percent.min()


def claims():
    card = rows("claims")
    for paper, own in [*card.groupby("paper"), ("all", card)]:
        counts = own.groupby("verdict").changes_with_group.agg(["size", "sum"])
        cells = counts.reindex(list(VERDICTS), fill_value=0).to_numpy()
        shown = [n for size, changing in cells for n in ([size, changing] if changing else [size])]
        yield f"| {paper.partition('-')[0].title()}", *shown
    yield "Several groups fit", card.other_groups.count(), card.changes_with_group.sum()


def capacity():
    for server in ("nginx", "Caddy"):
        for protocol in PROTOCOLS:
            errors = rows("capacity-errors", server.lower(), protocol).set_index("resource")
            words = f"{server}, HTTP/{protocol[1]}"
            yield words, errors.loc[["cores", "memory", "descriptors"], "error, %"]


def recordings():
    steps = rows("history", "step", "requests_per_s")
    yield "names the commit", steps.query("endpoint == '/search'")
    yield "It also finds", steps.query("endpoint == '/items'")
    yield "drifted to", rows("history", "drift", "requests_per_s", study="recordings/commits")
    memory, descriptors = rows("soak", "rss_kib"), rows("soak", "fds")
    yield "memory grows by", memory[["estimate", "low", "high"]] / 1024
    yield "Each request", memory.per_request_estimate, descriptors.per_request_estimate, 2, 0.02
    assert only(rows("soak", "rss_kib", study="recordings/cache").verdict) == "levels off"
    yield "One ramp", rows("saturation-ramp-and-steps", "one ramp")
    yield "Steady runs", rows("saturation-ramp-and-steps", "24 steady runs")


PAGES = {
    "README.md": [readme],
    "docs/results.md": [thesis, causes, two_costs, studies, networks, claims, capacity, recordings],
    "data/README.md": [method, lost_requests],
}
