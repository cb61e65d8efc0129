"""What all of a plan's tables share: how one is validated, and which names it may not use."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from analysis import vocabulary
from httpstudy.testbed.conditions.condition import Level
from httpstudy.testbed.plan import checks, keys
from httpstudy.testbed.plan.faults import Fault, faults_at
from httpstudy.testbed.system.certificates import HOST

seed_check = checks.whole_number(0, 2**63 - 1)
_cores_check = checks.whole_number(1, 1024)

Argv = Annotated[list[str], PlainValidator(checks.command)]
Environment = Annotated[dict[str, str], PlainValidator(checks.environment)]


class Table(BaseModel):
    """A table whose keys are fixed. Its fields have our own checks, for their messages' sake."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def read(cls, written: dict[str, Any], *place: str, plan_dir: Path | None = None) -> Self:
        """Return the validated table, or raise its first Fault. Validators get `plan_dir`."""
        fields = cls.model_fields
        refuse_unknown(written, fields, *place)  # first, as a misspelt key also seems missing
        # None is no value in TOML, so a check answers it with what it expects.
        required = {name: None for name, field in fields.items() if field.is_required()}
        try:
            return cls.model_validate(required | written, context=plan_dir)
        except ValidationError as errors:
            first = errors.errors()[0]
            within = [str(key) for key in first["loc"]]
            raise Fault(str(first["ctx"]["error"]), *place, *within) from None


class StudySettings(Table):
    """The keys that only the top of a plan takes."""

    repetitions: Annotated[int, PlainValidator(checks.whole_number(1, 1000))] = 5
    seed: Annotated[int | None, PlainValidator(seed_check)] = None
    server_cores: Annotated[int, PlainValidator(_cores_check)] = 1
    client_cores: Annotated[int | None, PlainValidator(_cores_check)] = None
    loopback: Annotated[str, PlainValidator(checks.one_of("private", "host"))] = "private"
    host: Annotated[str, PlainValidator(checks.address)] = HOST
    optional_servers: Annotated[list[Level], PlainValidator(checks.levels(checks.level))] = []


SECTIONS = ("scenarios", "servers", "requests", "clients", "networks", "sites")
TOP_KEYS = ("format", *SECTIONS, *StudySettings.model_fields)


def named_tables(section: Any, name: str) -> dict[str, dict[str, Any]]:
    """Return the tables headed `[name.NAME]`, once each is seen to be one, with a usable name."""
    if not isinstance(section, dict) or not all(isinstance(t, dict) for t in section.values()):
        raise Fault(f"write each as a table headed [{name}.NAME]", name)
    for table_name in section:
        with faults_at(name, table_name):
            checks.level(table_name)
    return section


def refuse_unknown(written: Iterable[str], known: Collection[str], *place: str) -> None:
    """Raise a Fault for the first key that is not known, with the nearest one that is."""
    for key in written:
        if key in known:
            continue
        if key in TOP_KEYS:
            raise Fault("belongs at the top, above every [table]", *place, key)
        raise Fault(f"unknown key; {_hint(key.lower(), known)}", *place, key)


def _hint(key: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(key, known, n=1)
    if not near:
        near = [name for name in known if key in name.split("_")]
    if near:
        return f"did you mean {near[0]}?"
    return f"the keys are {', '.join(sorted(known))}"


def refuse_reserved(placeholders: frozenset[str], *place: str) -> None:
    """Raise a Fault for a placeholder that cannot be a factor, as its name is taken."""
    columns = {*vocabulary.FACTORS, *vocabulary.FACTS, *vocabulary.METRICS}
    plan_keys = {*TOP_KEYS, *keys.SETTINGS}
    # `-n {requests}` is a natural thing to write, and a level is never mistaken for a table.
    allowed = {*keys.FACTORS, "requests", "clients"}
    reserved = (placeholders - allowed) & (columns | plan_keys)
    if reserved:
        raise Fault(f"{{{min(reserved)}}} has a meaning of its own; rename that factor", *place)
