"""The passages of the results over networks; see doc_figures.py."""

import math

from doc_sources import (
    day,
    failed,
    level,
    levels,
    minutes,
    number,
    only,
    read,
    recorded,
    row,
    runs,
    says,
    sitting,
    sittings,
    table,
)

NETWORKS = ("servers", "loss", "stacks", "winner")
USERS = "persistence"
SERVERS = ("nginx", "caddy")
MEASURED = "this study (measured)"


def http3_leads_from():
    """The round trip from which HTTP/2 wins no cell, and the one before it."""
    wins = table("winner", "The ratio").where("HTTP/2")
    last = max((cell["rtt_ms"] for cell in wins), key=number)
    round_trips = levels("winner", "link_rtt_ms")
    return round_trips[round_trips.index(last) + 1], last


def networks_method():
    yield "| Runs | Repetitions | Minutes |"
    for study in NETWORKS:
        yield row(f"`{study}`", len(runs(study)), levels(study, "repetition")[-1], minutes(study))
    yield f"taken once, on {day(NETWORKS)},"
    yield f"{failed(NETWORKS)} run failed, and every link".capitalize()
    yield f"link share {recorded(NETWORKS, 'cpus')} cores"
    nginx, caddy = (recorded(NETWORKS, "server_versions", server) for server in SERVERS)
    curl = read(recorded(NETWORKS, "versions", "client"), "libcurl/{}")
    nghttp = recorded(NETWORKS, "client_versions", "nghttp")
    chromium = read(recorded(NETWORKS, "client_versions", "browser"), "shell {}").split(".")[0]
    yield f"nginx {nginx}, Caddy {caddy}, libcurl {curl}, nghttp2 {nghttp} and Chromium {chromium}."


def servers():
    contents = {(run["site"], run["file_size_kb"]) for run in runs("servers")}
    yield f"among {len(contents)} contents on each network"
    beside = table("servers", "Beside Balej")
    for label, kind, published in (
        ("HTTP/3 against HTTP/1.1: unshaped, LAN, home", "good", "HTTP/3 is faster"),
        ("The same: café, vehicle", "poor", "No clear winner"),
    ):
        text = beside(f"HTTP/3 against HTTP/1.1, {kind} networks")[MEASURED]
        pattern = ": HTTP/1.1 is shown ahead in {} of {} conditions and HTTP/3 in {}"
        nginx, caddy = (read(text, server + pattern) for server in SERVERS)
        counts = f"on nginx {nginx[2]} against {nginx[0]}, on Caddy {caddy[2]} against {caddy[0]}"
        yield row(label, published, f"Of {only([nginx[1], caddy[1]])}: {counts}")
    text = beside("Caddy against nginx, poor networks")[MEASURED]
    pattern = ": caddy is shown ahead in {} of {} conditions and nginx in {}"
    h1, h3 = (read(text, protocol + pattern) for protocol in ("HTTP/1.1", "HTTP/3"))
    counts = f"over HTTP/1.1 {h1[2]} against {h1[0]}, over HTTP/3 {h3[2]} against {h3[0]}"
    yield row("nginx against Caddy: café, vehicle", "Similar", f"Of {h1[1]}: {counts}")
    firsts = table("servers", "Median time").where("place 1")
    h1, h3 = (
        [number(level("servers", "link_rtt_ms", network=first["network"])) for first in found]
        for found in (firsts.where("HTTP/1.1"), firsts.where("HTTP/3"))
    )
    yield f"HTTP/1.1's up to a round trip of {max(h1):g} ms, and HTTP/3's from {min(h3):g} ms on"
    yield f"There are {levels('servers', 'repetition')[-1]} loads"


def loss():
    beside = table("loss", "Beside Krah")
    for label, quantity in (
        ("Latency, HTTP/2 ÷ HTTP/1.1, unshaped", "latency, HTTP/2 ÷ HTTP/1.1, unshaped"),
        ("HTTP/3 ÷ HTTP/2, unshaped", "latency, HTTP/3 ÷ HTTP/2, unshaped"),
        ("HTTP/3 ÷ HTTP/2, 4 Mbit/s", "latency, HTTP/3 ÷ HTTP/2, 4 Mbit/s"),
        ("HTTP/3 ÷ HTTP/2, 5% loss", "latency, HTTP/3 ÷ HTTP/2, 5% loss"),
        ("HTTP/1.1 ÷ HTTP/2, 10% loss", "latency, HTTP/1.1 ÷ HTTP/2, 10% loss"),
        ("HTTP/3 ÷ HTTP/1.1, 10% loss", "latency, HTTP/3 ÷ HTTP/1.1, 10% loss"),
        ("Server CPU, HTTP/3 ÷ HTTP/1.1, unshaped", "CPU, HTTP/3 ÷ HTTP/1.1, unshaped"),
        ("HTTP/3's CPU, 10% loss ÷ unshaped", "CPU of HTTP/3, 10% loss ÷ unshaped"),
        ("Latency, push ÷ none, unshaped", "latency, push ÷ none, unshaped"),
        ("Push ÷ none, 10% loss", "latency, push ÷ none, 10% loss"),
    ):
        found = beside(quantity)
        published = found["published"].partition(" (")[0].capitalize()
        yield row(label, f'"{published}"' if "%" in published else published, found[MEASURED])
    pattern = "... overtakes HTTP/2 at {}% loss ({} to {}), ... the measured {} and {}%"
    every, kept = (says("loss", loads + pattern) for loads in ("all loads", "without outliers"))
    below, above = only([every[3:], kept[3:]])
    yield (
        f"at {every[0]}% loss ({every[1]} to {every[2]}), or without outliers at {kept[0]}% "
        f"({kept[1]} to {kept[2]}). Both rest on a straight line between {below} and {above}%"
    )

    change = table("loss", "What a change of address adds")
    size = number(level("loss", "file_size_kb", scenario="address_change")) / 1000
    survived, loads = {}, {}
    for protocol in ("HTTP/2", "HTTP/3"):
        counts = [read(found["verdict"], "in {} of {} loads") for found in change.where(protocol)]
        survived[protocol] = sum(int(count[0]) for count in counts)
        loads[protocol] = sum(int(count[1]) for count in counts)
    h2, h3 = (f"{loads[protocol] - survived[protocol]} of {loads[protocol]}" for protocol in loads)
    yield f"of {size:g} MB on `wolsing-lte` broke {h2} connections of HTTP/2, and {h3} of HTTP/3."
    h2 = only(f"{number(found['estimate']):.2f}" for found in change.where("HTTP/2"))
    nginx, caddy = (str(change(server, "HTTP/3")).replace(" (", " s (") for server in SERVERS)
    yield f"added {h2} s to HTTP/2 on either server, and to HTTP/3 {nginx} on nginx and {caddy} on"
    link = sitting("loss")["links"]["krah-4mbit"]["target"]
    yield (
        f"The {link['down_mbit_per_s']} Mbit/s link has no burst allowance and a queue of "
        f"{link['queue_ms'] / 1000:g} s"
    )
    ours = [float(r["link_loss_percent"]) for r in runs("loss") if r["network"].startswith("loss-")]
    yield f"The rates from {min(ours):g} to {max(ours):g}% are our addition"


def stacks():
    gains, beside = table("stacks", "Mean gain in Speed Index"), table("stacks", "Beside Wolsing")
    sites = only(found["sites"] for found in gains)
    yield f"the sites, of {sites}, that are shown faster and slower"
    setups = {"tuned": "tuned TCP", "QUIC": "QUIC", "BBR": "tuned TCP with BBR"}
    for label, setup, against, network in (
        ("Tuned against stock TCP", "tuned", "stock TCP", "DSL"),
        ("", "tuned", "stock TCP", "LTE"),
        ("QUIC against stock TCP", "QUIC", "stock TCP", "DSL"),
        ("", "QUIC", "stock TCP", "LTE"),
        ("QUIC against tuned TCP", "QUIC", "tuned TCP", "DA2GC"),
        ("", "QUIC", "tuned TCP", "MSS"),
        ("Tuned TCP, BBR against CUBIC", "BBR", "tuned TCP", "MSS"),
    ):
        published = beside(f"Speed Index gain, {setup} against {against}, {network}")["published"]
        gain = gains(f"wolsing-{network.lower()}", setups[setup], against)
        yield row(
            label, network, published, f"{gain}; {gain['sites faster']}, {gain['sites slower']}"
        )
    left, low, high, sites = says(
        "stacks", "wolsing-lte: with one ... is {} round trips ({} to {}), on {} sites"
    )
    yield f"Only {sites} sites have a single host"
    yield f"on LTE, where QUIC less TCP is then {left} round trips ({low} to {high})"
    yield f"On DSL, {levels('stacks', 'repetition')[-1]} loads are too few"
    yield f"drifted by {says('stacks', 'Speed Index drifts by {}%')}% over the hour"
    kinds = {run["site"]: read(run["site_kind"], "of {} kB on {} host") for run in runs("stacks")}
    sizes, hosts = (sorted(column, key=number) for column in zip(*kinds.values(), strict=True))
    yield f"{len(kinds)} sites of {sizes[0]} to {sizes[-1]} kB on {hosts[0]} to {hosts[-1]} hosts"


def winner():
    yield f"on {level('winner', 'link_down_mbit_per_s')} Mbit/s without loss"
    yield f"The row at {level('winner', 'link_rtt_ms', network='unshaped')} ms"
    first, before = http3_leads_from()
    cells = table("winner", "The ratio")
    verdicts = [cell["verdict"] for cell in cells if number(cell["rtt_ms"]) >= number(first)]
    yield f"From {first} ms on, HTTP/3 wins {verdicts.count('HTTP/3')} of {len(verdicts)} cells"
    yield f"At {levels('winner', 'file_size_kb')[0]} kB its lead"
    yield f"HTTP/2 wins only at {before} ms or less"


def persistence_method():
    repetitions = levels(USERS, "repetition")[-1]
    yield (
        f"has {len(runs(USERS))} runs in {repetitions} repetitions, and {failed([USERS])} run "
        f"failed. It took {minutes(USERS)} minutes on {day([USERS])}, in {len(sittings(USERS))} "
        f"sittings on {recorded([USERS], 'cpus')} {recorded([USERS], 'cpu')} cores"
    )
    *fewer, most = levels(USERS, "users")
    apache = recorded([USERS], "server_versions", "apache")
    yield (
        f"{', '.join(fewer)} or {most} [users](users.md) browse Apache {apache} over "
        f"{level(USERS, 'link_down_mbit_per_s')} Mbit/s"
    )
    yield f"timeout of {level(USERS, 'keep_alive_s', scenario='load')} s."
    yield f"Ratios are at {most} users"
    yield f"Runs last {level(USERS, 'duration_s')} s after {level(USERS, 'warmup_s')} s of warm-up"
    yield f"{repetitions} repetitions leave the intervals of times wide"


def persistence():
    claims = table(USERS, "Barford and Crovella's claims")
    for label, words in (
        ("Packets, HTTP/1.1 ÷ HTTP/1.0", "users, HTTP/1.1 takes 31%"),
        ("Packets, pipelined ÷ not", "Pipelining leaves the number of packets"),
        ("Packets, early close ÷ pipelined", "Early close takes 17%"),
        ("Mean congestion window, HTTP/1.1 ÷ HTTP/1.0", "The mean congestion window"),
        ("Connection-seconds, pipelined ÷ HTTP/1.0", "times the connection-seconds"),
    ):
        (found,) = (claim for claim in claims if words in claim["claim"])
        yield row(label, found["published"], found)
    memory = table(USERS, "KiB for each established connection")
    for label, client, theirs in (
        ("KiB per HTTP/1.0 connection", "HTTP/1.0", "HTTP/1.0"),
        ("KiB per pipelined connection", "HTTP/1.1 pipelined", "HTTP/1.1"),
    ):
        pss, rss = (memory("apache", client, f"summed {kind}") for kind in ("PSS", "RSS"))
        yield row(label, memory("published", theirs)["estimate"], f"PSS {pss}; RSS {rss}")

    most = levels(USERS, "users")[-1]
    low, high, cores = says(USERS, "apache (measured): ... make {} to {} ... at most {} cores")
    yield f"make {low} to {high} requests a second on at most {cores} cores"
    held = table(USERS, "Means within")("apache", most, "HTTP/1.0")["established connections"]
    yield f"holds only {held} connections in the mean"
    shares = table(USERS, "Mean packets").where("apache", most)
    pipelined, plain = (
        number(shares(client)["share of requests seen pipelined"])
        for client in ("HTTP/1.1 pipelined", "HTTP/1.1")
    )
    yield f"sent {pipelined:.0%} of its requests before an earlier one was answered"
    yield f"the plain one {plain:.0%}."

    ratios, page = table(USERS, "Ratios within"), "mean time for a page"
    limit, reads = (level(USERS, name) for name in ("memory_limit_mib", "disk_reads_per_s"))
    pipelined, early, per_file = (
        ratios(client, "itself without the limit")[page]
        for client in ("HTTP/1.1 pipelined", "HTTP/1.1 early close", "HTTP/1.0")
    )
    yield (
        f"With {limit} MiB and {reads} disk reads a second, the time for a page is multiplied by "
        f"{pipelined} with pipelining, by {early} with early close, "
        f"and by {per_file} with HTTP/1.0."
    )
    h2, h3 = (memory("nginx", protocol, "summed PSS") for protocol in ("HTTP/2", "HTTP/3"))
    yield f"costs {h2} KiB over HTTP/2 and {h3} over HTTP/3"
    h3 = ratios("nginx", most, "HTTP/3")
    yield f"takes {h3[page]} times as long for a page, and {h3['packets per request']} times the"
    shortest, *_, longest = timeouts = table(USERS, "Memory × handshakes")
    tried = ", ".join(found["keep_alive_s"] for found in timeouts[:-1])
    yield (
        f"Of {tried} and {longest['keep_alive_s']} s at {longest['users']} users, "
        f"{timeouts('best')['keep_alive_s']} s has the least product"
    )
    yield f"that of {shortest['keep_alive_s']} s is {shortest} times as large"


def relay():
    links = [link for study in NETWORKS for link in sitting(study)["links"].values()]
    added = max(link["measured"]["rtt_ms"] for link in links if not link["target"]["rtt_ms"])
    yield f"adds up to {math.ceil(added * 10) / 10} ms to a round trip that is set to 0"
