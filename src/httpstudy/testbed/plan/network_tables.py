"""The `[networks.NAME]` tables: emulated links, beside the presets."""

from typing import Annotated, Any

from pydantic import PlainValidator

from httpstudy.testbed.conditions.link import PRESETS, Link
from httpstudy.testbed.plan import checks
from httpstudy.testbed.plan.schema import Table

Rate = Annotated[float | None, PlainValidator(checks.number(0.01, 100_000))]
Loss = Annotated[float, PlainValidator(checks.number(0, 90))]


class NetworkTable(Table):
    down_mbit_per_s: Rate = None
    up_mbit_per_s: Rate = None
    rtt_ms: Annotated[float, PlainValidator(checks.number(0, 10_000))] = Link.rtt_ms
    queue_ms: Annotated[float, PlainValidator(checks.number(1, 10_000))] = Link.queue_ms
    down_loss_percent: Loss = Link.down_loss_percent
    up_loss_percent: Loss = Link.up_loss_percent


def read_networks(tables: dict[str, dict[str, Any]]) -> dict[str, Link]:
    """Return the presets and the plan's own networks, which replace any of the same name."""
    networks = dict(PRESETS)
    for name, written in tables.items():
        networks[name] = Link(**dict(NetworkTable.read(written, "networks", name)))
    return networks
