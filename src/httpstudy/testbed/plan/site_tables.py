"""The `[sites.NAME]` tables: web sites for page loads, beside the presets."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator

from httpstudy.testbed.conditions import sites
from httpstudy.testbed.conditions.condition import Level
from httpstudy.testbed.conditions.sites import Website
from httpstudy.testbed.plan import checks
from httpstudy.testbed.plan.faults import faults_at
from httpstudy.testbed.plan.schema import Table, seed_check

_LARGEST_SITE_KB = 1_000_000
_PLAIN_STEM = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


def _file_sizes(value: Any) -> dict[str, float]:
    if not isinstance(value, dict) or not 0 < len(value) < sites.MOST_RESOURCES:
        raise ValueError('expected names with sizes in kB, such as { "main.js" = 420 }')
    for name in value:
        stem, _, _ = name.rpartition(".")
        if not name.endswith(sites.KINDS) or not _PLAIN_STEM.fullmatch(stem):
            raise ValueError(f"expected a plain name in quotes, ending {', '.join(sites.KINDS)}")
    check_size = checks.number(sites.SMALLEST_BYTES / 1000, _LARGEST_SITE_KB)
    return {name: check_size(size_kb) for name, size_kb in value.items()}


class SiteTable(Table):
    resources: Annotated[int, PlainValidator(checks.whole_number(1, sites.MOST_RESOURCES))] = 0
    size_kb: Annotated[float, PlainValidator(checks.number(1, _LARGEST_SITE_KB))] = 0
    hosts: Annotated[int, PlainValidator(checks.whole_number(1, sites.MOST_HOSTS))] = 1
    seed: Annotated[int, PlainValidator(seed_check)] = 0
    files_kb: Annotated[dict[str, float], PlainValidator(_file_sizes)] = {}
    folder: Annotated[Level, PlainValidator(checks.level)] = ""
    har: Annotated[str, PlainValidator(checks.text)] = ""


def read_sites(tables: dict[str, dict[str, Any]], plan_dir: Path) -> dict[str, Website]:
    """Return the presets and the plan's own sites, which replace any of the same name."""
    websites = dict(sites.PRESETS)
    for name, written in tables.items():
        table = SiteTable.read(written, "sites", name)
        with faults_at("sites", name):
            websites[name] = _website(table, plan_dir)
    return websites


def _website(table: SiteTable, plan_dir: Path) -> Website:
    given = table.model_fields_set
    if given == {"folder"}:
        site = Website.own(plan_dir / Path(str(table.folder)).expanduser())
    elif given == {"har"}:
        site = Website.replayed(checks.existing_file(table.har, plan_dir))
    elif given - {"seed"} == {"files_kb"}:
        sizes = {name: round(size_kb * 1000) for name, size_kb in table.files_kb.items()}
        site = Website.listed(sizes, table.seed)
    elif given - {"seed", "hosts"} == {"resources", "size_kb"}:
        site = Website.drawn(table.resources, round(table.size_kb * 1000), table.hosts, table.seed)
    else:
        raise ValueError("give either resources and size_kb (and hosts), files_kb, folder or har")
    if site.size > _LARGEST_SITE_KB * 1000:
        raise ValueError(f"a site may have at most {_LARGEST_SITE_KB:,} kB")
    return site
