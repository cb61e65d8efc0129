"""Measuring a link, and saying where it misses what was asked."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from httpstudy.testbed.conditions.link import Link
from httpstudy.testbed.links.datagrams import DatagramProbe, udp_socket
from httpstudy.testbed.links.wire import CLIENT_ADDRESS, SERVER_ADDRESSES, Wire
from httpstudy.testbed.system import network
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import contained

TOLERANCE = 0.05  # of a delay or a rate, as a share of it
LOSS_CONFIDENCE = 0.999  # a plan has many links, and each is tested in both directions


def calibrate(
    link: Link, use_netem: bool, relay_cpus: Sequence[int], probe_cpus: Sequence[int]
) -> dict[str, Any]:
    """Return the link's entry in the provenance.

    It has the link as asked for and as measured, and a `fault`, which is empty if they agree.
    """

    def measure_and_judge(_scratch: Path) -> dict[str, Any]:
        network.enter_private_network()
        os.sched_setaffinity(0, probe_cpus)
        try:
            wire = Wire(link, use_netem, relay_cpus)
            measured = _measure(link, wire)
        except (RunFailed, OSError) as failure:
            cause = " ".join(str(failure).split())
            return {"fault": f"the link could not be measured: {cause}"}
        fault = "; ".join(faults(link, measured))
        return {"shaper": wire.shaper, "measured": measured, "fault": fault}

    return {"target": asdict(link), **contained(measure_and_judge)}


def faults(link: Link, measured: dict[str, Any]) -> Iterator[str]:
    """Yield a phrase for each way in which what was measured misses the link."""
    targets = {
        "rtt_ms": link.rtt_ms,
        "down_mbit_per_s": link.down_mbit_per_s,
        "up_mbit_per_s": link.up_mbit_per_s,
    }
    for name, target in targets.items():
        if target and abs(measured[name] / target - 1) > TOLERANCE:
            yield f"{name} was {measured[name]:g}, not {target:g}"
    for direction, way in {"down": link.down, "up": link.up}.items():
        sent = measured[f"{direction}_sent"]
        lost = measured[f"{direction}_lost"]
        if _binomial_p_value(lost, sent, way.loss) < 1 - LOSS_CONFIDENCE:
            yield f"{direction}_loss_percent was {100 * lost / sent:.3g}, not {100 * way.loss:g}"


def _binomial_p_value(lost: int, sent: int, loss: float) -> float:
    """Return twice the chance of the nearer tail: of losing so few, or of losing so many."""
    # SciPy would be a third of the start of every plan, also of one that has no link.
    from scipy.special import bdtr, bdtrc

    at_most = bdtr(lost, sent, loss)
    at_least = bdtrc(lost - 1, sent, loss) if lost > 0 else 1
    return 2 * float(min(at_most, at_least))


def _measure(link: Link, wire: Wire) -> dict[str, Any]:
    with wire.server.entered():
        server = udp_socket(SERVER_ADDRESSES[0])
    with wire.client.entered():
        client = udp_socket(CLIENT_ADDRESS)
    probes = {
        "down": DatagramProbe(link.down, sender=server, receiver=client),
        "up": DatagramProbe(link.up, sender=client, receiver=server),
    }
    measured: dict[str, Any] = {}
    rtt_s = 0.0
    for direction, probe in probes.items():
        rtt_s += probe.delay_s()
        sent, lost = probe.sent_and_lost()
        measured[f"{direction}_sent"] = sent
        measured[f"{direction}_lost"] = lost
        measured[f"{direction}_mbit_per_s"] = probe.mbit_per_s()
    death = wire.death()
    if death:
        raise RunFailed(death)
    return {"rtt_ms": round(rtt_s * 1000, 3), **measured}
