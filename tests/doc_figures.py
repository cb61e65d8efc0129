"""Every passage of the README and the results that holds a number, with its figures looked up.

A function yields passages as they must stand on its page; line breaks do not matter. Table rows
come in the page's order. A number that is typed in here only labels a condition, unless its passage
is in `STATED`.
"""

import re

import doc_replications as networks
from doc_replications import NETWORKS, SERVERS, USERS, http3_leads_from
from doc_sources import (
    ROOT,
    day,
    failed,
    level,
    levels,
    number,
    only,
    recorded,
    row,
    runs,
    says,
    table,
)

LOOPBACK = ("thesis", "handshake", "mix")

# Passages whose numbers no bundled data gives: facts from a paper's text, and requirements.
STATED = {
    "README.md": ["With Python 3.11+", "exits with 1 on a regression"],
    "docs/results.md": [
        "proxygen on 8 threads",
        "where the thesis's last 60 s",
        "over the measured mean, less 1.",
    ],
    "docs/replications.md": [
        "loads for their 10.",
        "where theirs had 2 ms and 300 Mbit/s",
        "His server was nginx 1.16",
        "he shortened HTTP/3's to 50 ms",
        "for their 38 recorded ones",
        "Google's QUIC 43.",
        "Apache 1.3 on a 200 MHz Pentium Pro",
        "had 32 to 256 MB",
    ],
}


def beside_thesis(notebook, quantity):
    """The published figure, then the row of each server."""
    rows = table(notebook, "Beside the thesis").where(quantity)
    origins = {found["from"].split(",")[0].split()[0]: found for found in rows}
    return [origins["Kutter"]["estimate"], *(origins[server] for server in SERVERS)]


def crossover():
    """The published crossover, nginx's row, and the size up to which Caddy has none."""
    published, nginx, _ = beside_thesis("crossover", "crossover of the rate, kB")
    return published, nginx, says("crossover", "caddy (measured): No crossover ... and {} kB.")


def in_kb(found):
    return f"{found['estimate']} kB ({found['low']} to {found['high']})"


def readme():
    yield "proxygen | Measured: nginx | Measured: Caddy |"
    for protocol in ("HTTP/2", "HTTP/3"):
        memory = beside_thesis("memory", f"{protocol}, KiB per idle connection")
        yield row(f"KiB per idle {protocol} connection", *memory)
    published, nginx, largest = crossover()
    yield row(
        "HTTP/2 overtakes HTTP/3 at",
        f"about {published} kB",
        in_kb(nginx),
        f"not up to {largest} kB",
    )
    yield f"Once a round trip takes {http3_leads_from()[0]} ms or more"
    tested, claims = says("claims", "test {} of the {} claims")
    yield f"test {tested} of the papers' {claims} claims"
    yield table("claims", "Published claims by verdict")
    yield f"noisy {recorded((*LOOPBACK, *NETWORKS, USERS), 'cpus')}-core virtual machines"


def loopback_method():
    for study in LOOPBACK:
        yield row(f"`data/{study}`", len(runs(study)))
    repetitions = only(levels(study, "repetition")[-1] for study in LOOPBACK)
    yield f"on {day(LOOPBACK)}, in {repetitions} shuffled repetitions, and {failed(LOOPBACK)} run"
    nginx, caddy = (recorded(LOOPBACK, "server_versions", server) for server in SERVERS)
    yield (
        f"with {recorded(LOOPBACK, 'cpus')} {recorded(LOOPBACK, 'cpu')} cores: "
        f"one for nginx {nginx} or Caddy {caddy},"
    )
    yield f"an MTU of {recorded(LOOPBACK, 'network', 'mtu')}."
    yield f"Runs last {level('thesis', 'duration_s', scenario='file_size')} s"
    noise = [number(found["noise, %"]) for found in table("planning", "Repetitions needed")]
    yield f"Rates vary by {min(noise):.0f} to {max(noise):.0f}% from run to run"


def scenarios():
    yield "| Published: proxygen | Measured: nginx | Measured: Caddy |"
    for label, protocol in (("**Descriptors** per", "HTTP/2"), ("Per", "HTTP/3")):
        published, nginx, caddy = beside_thesis("descriptors", f"{protocol}, per connection")
        exact = only(nginx[column] for column in ("estimate", "low", "high"))
        yield row(f"{label} {protocol} connection", published, exact, caddy)
    for label, quantity in (
        ("**Idle memory**, KiB per HTTP/2 connection", "HTTP/2, KiB per idle connection"),
        ("Per HTTP/3 connection", "HTTP/3, KiB per idle connection"),
        ("HTTP/3 ÷ HTTP/2", "HTTP/3 ÷ HTTP/2"),
    ):
        yield row(label, *beside_thesis("memory", quantity))
    for label, scenario, protocol in (
        ("**New connections** per second at most, HTTP/2", "concurrency", "HTTP/2"),
        ("HTTP/3", "concurrency", "HTTP/3"),
        ("**Requests** per second on reused connections, HTTP/2", "requests", "HTTP/2"),
        ("HTTP/3", "requests", "HTTP/3"),
    ):
        quantity = f"{scenario}: {protocol}, highest requests_per_s"
        published, *measured = beside_thesis("saturation", quantity)
        for index, server in enumerate(SERVERS):
            factors = {"scenario": scenario, "server": server, "protocol": f"h{protocol[-1]}"}
            limited = [run["client_limited"] for run in runs("thesis", "reduced.csv", **factors)]
            if limited.count("True") > len(limited) / 2:
                measured[index] = rf"{measured[index]}\*"
        yield row(label, published, *measured)
    h2, h3 = (
        number(run["cpu_cores"]) / number(run["requests_per_s"])
        for protocol in ("h2", "h3")
        for run in runs(
            "published/kutter-2022", scenario="requests", protocol=protocol, connections=""
        )
    )
    ratios = (says("saturation", f"{s}, requests (measured): at ... takes {{}}") for s in SERVERS)
    yield row("CPU per such request, HTTP/3 ÷ HTTP/2", f"{h3 / h2:.2f}", *ratios)
    published, nginx, largest = crossover()
    yield row("**Crossover**, kB", f"about {published}", nginx, f"none up to {largest}")

    smallest = table("crossover", "HTTP/3 ÷ HTTP/2").where("caddy")[0]
    undecided = says("crossover", "caddy (measured): No ... not told apart at {} and {} kB.")
    yield (
        f"from {smallest['ratio']} times at {smallest['file_size_kb']} kB "
        f"until it is no longer shown at {' and '.join(undecided)} kB."
    )
    yield f"on nginx at {level('thesis', 'connections', scenario='udp_buffer')} connections"
    small, large, dropped, lost, factor = says(
        "saturation",
        "buffer from {} to {} KiB takes dropped datagrams from {} to 0 a run, "
        "takes failed requests from {} to 0 a run, ... 99th percentile response time by {}",
    )
    yield (
        f"from {small} to {large} KiB takes a run from {dropped} dropped datagrams and {lost} "
        f"failed requests to none, and multiplies the 99th percentile response time by {factor}."
    )


def handshake():
    yield f"On nginx, at {level('handshake', 'connections')} connections:"
    yield "| Certificate | Segmentation offload off | On |"
    rates = table("handshake", "Crossovers in kB").where("requests_per_s")
    words = {"inconclusive": "inconclusive; no lead of HTTP/3 shown", "none": "none"}
    for label, certificate in (
        ("RSA-4096 for HTTP/2, ECDSA for HTTP/3", "thesis"),
        ("ECDSA P-256 for both", "ecdsa"),
        ("RSA-2048 for both", "rsa2048"),
        ("RSA-4096 for both", "rsa4096"),
    ):
        cells = (rates(certificate, gso) for gso in ("off", "on"))
        yield row(label, *(words.get(cell["verdict"]) or in_kb(cell) for cell in cells))
    sizes = levels("handshake", "file_size_kb")
    yield f"any size from {sizes[0]} to {sizes[-1]} kB"
    yield f"up by a factor of {says('handshake', 'Changing to gso on ... {} times the first')}."
    h2, h3 = (found["estimate"] for found in table("handshake", "Beside").where("published"))
    yield f"give {h2} ms of CPU per HTTP/2 connection and {h3} ms per HTTP/3 one"


def capacity():
    mix = only(run["sizes_kb"] for run in runs("mix"))
    small, medium, large = (pair.partition(":")[0] for pair in mix.split())
    yield (
        f"holds {level('mix', 'connections')} connections idle and opens "
        f"{level('mix', 'new_connections_per_s')} more a second, with "
        f"{level('mix', 'requests_per_connection')} requests each of "
        f"{small}, {medium} or {large} kB"
    )
    yield "| | Cores | Memory | Descriptors |"
    errors = table("capacity", "Predictions beside")
    for server in ("nginx", "Caddy"):
        for protocol in ("HTTP/2", "HTTP/3"):
            found = [
                errors(server.lower(), protocol, r) for r in ("cores", "memory", "descriptors")
            ]
            cells = [f"{int(cell['error, %']):+}%".replace("+0%", "0%") for cell in found]
            if (server, protocol) == ("Caddy", "HTTP/3"):
                cells[-1] += f" ({found[-1]['predicted']} against {found[-1]['measured']})"
            yield row(f"{server}, {protocol}", *cells)


def trace():
    fit = table("memory", "The fitted lines")("nginx", "HTTP/2")
    yield f"slope of `memory_delta_kib` against `connections` over these {fit['runs']} runs"
    run = runs("thesis", "reduced.csv", scenario="keep_alive", server="nginx", protocol="h2")[0]
    pmap = f"data/thesis/{run['run']}/pmap.txt"
    yield f"grep total {pmap}"
    before, after = re.findall(r"total kB +\d+ +(\d+)", (ROOT / pmap).read_text())
    yield (
        f"an RSS of {int(before):,} KiB before the first connection and {int(after):,} KiB with "
        f"{int(run['connections']):,} of them. The difference, "
        f"{number(run['memory_delta_kib']):,.0f} KiB,"
    )


# On these pages, every number must be in a passage.
RESULTS = {
    "README.md": [readme],
    "docs/results.md": [loopback_method, scenarios, handshake, capacity, trace],
    "docs/replications.md": [
        *(networks.networks_method, networks.servers, networks.loss, networks.stacks),
        *(networks.winner, networks.persistence_method, networks.persistence),
    ],
}
# The other pages give settings and limits, and few figures from the data.
MANUAL = {"docs/networks.md": [networks.relay]}
