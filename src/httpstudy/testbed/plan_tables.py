"""The networks and sites that a plan defines for itself, beside the presets."""

import re
from pathlib import Path
from typing import Any

from httpstudy.testbed import plan_values as values
from httpstudy.testbed import sites
from httpstudy.testbed.links import link

_LARGEST_SITE_KB = 1_000_000
_RATE, _LOSS = values.number(0.01, 100_000), values.number(0, 90)
_NETWORK = {
    "down_mbit_per_s": _RATE,
    "up_mbit_per_s": _RATE,
    "rtt_ms": values.number(0, 10_000),
    "queue_ms": values.number(1, 10_000),
    "down_loss_percent": _LOSS,
    "up_loss_percent": _LOSS,
}


def _files(value: Any) -> dict[str, int]:
    kinds = "|".join(map(re.escape, sites.KINDS))
    named = re.compile(rf"\w[\w.-]{{0,99}}({kinds})", re.ASCII)
    if not isinstance(value, dict) or not 0 < len(value) < sites.MOST_RESOURCES:
        raise ValueError('expected names with sizes in kB, such as { "main.js" = 420 }')
    for name in value:
        if not named.fullmatch(name):
            raise ValueError(f"expected a plain name in quotes, ending {', '.join(sites.KINDS)}")
    size_kb = values.number(sites.SMALLEST_BYTES / 1000, _LARGEST_SITE_KB)
    return {name: round(size_kb(size) * 1000) for name, size in value.items()}


_SITE = {
    "resources": values.number(1, sites.MOST_RESOURCES, whole=True),
    "size_kb": values.number(1, _LARGEST_SITE_KB),
    "hosts": values.number(1, sites.MOST_HOSTS, whole=True),
    "seed": values.STUDY_SETTINGS["seed"],
    "files_kb": _files,
    "folder": values.level,
}


def networks(document: dict[str, Any]) -> dict[str, link.Link]:
    """A plan's own take the place of presets of the same name."""
    own = {
        name: link.Link(**values.read(table, _NETWORK, "networks", name))
        for name, table in values.tables(document, "networks").items()
    }
    return link.PRESETS | own


def websites(document: dict[str, Any], plan_dir: Path) -> dict[str, sites.Website]:
    found = dict(sites.PRESETS)
    for name, table in values.tables(document, "sites").items():
        keys = values.read(table, _SITE, "sites", name)
        found[name] = values.checked(lambda keys: _website(keys, plan_dir), keys, "sites", name)
    return found


def _website(keys: dict[str, Any], plan_dir: Path) -> sites.Website:
    seed = keys.get("seed", 0)
    if keys.keys() == {"folder"}:
        site = sites.Website.own(plan_dir / Path(str(keys["folder"])).expanduser())
    elif keys.keys() - {"seed"} == {"files_kb"}:
        site = sites.Website.listed(keys["files_kb"], seed)
    elif keys.keys() - {"seed", "hosts"} == {"resources", "size_kb"}:
        size = round(keys["size_kb"] * 1000)
        site = sites.Website.drawn(keys["resources"], size, keys.get("hosts", 1), seed)
    else:
        raise ValueError("give either resources and size_kb (and hosts), or files_kb, or folder")
    if site.size > _LARGEST_SITE_KB * 1000:
        raise ValueError(f"a site may have at most {_LARGEST_SITE_KB:,} kB")
    return site
