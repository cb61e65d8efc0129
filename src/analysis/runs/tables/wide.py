"""Melting a wide table, in which a row holds several runs under headings such as `run1`."""

import re
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from analysis.errors import DataError
from analysis.readers.columns import FIELD, Columns, Mapped
from analysis.runs.tables.spreadsheet_rows import is_summary
from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable, check_size
from analysis.runs.tables.values import KNOWN_COLUMNS, may_be_number, split_unit
from analysis.wording import listing

# What a heading says of its runs, as sorted pairs of field and value: (("protocol", "h2"),).
_Condition: TypeAlias = tuple[tuple[str, str], ...]
# For each condition, the column that each template matches.
_Matches: TypeAlias = dict[_Condition, dict[str, str]]


def melted(table: TextTable, columns: Columns) -> tuple[TextTable, Columns]:
    """Return a row for each cell under the headings that a template such as `run{n}` matches.

    The long table has a column for each field, and one named after each template. The `columns`
    that come back keep those fields. Without a template, nothing changes.
    """
    templates = [entry.theirs for entry in columns.mapped if FIELD.search(entry.theirs)]
    if not templates:
        return table, columns
    matches = _match_templates(table, templates, columns)
    used = [name for by_template in matches.values() for name in by_template.values()]
    others = {name: column for name, column in table.columns.items() if name not in used}
    length = len(table) * len(matches)
    check_size(length, len(others) + len(templates), table.paths[0])

    rows, conditions = np.divmod(np.arange(length), len(matches))
    long = replace(table, columns=others).take(rows)
    fields = sorted(set(FIELD.findall(templates[0])))
    for field in fields:
        levels = TextColumn([dict(condition)[field] for condition in matches])
        long.columns[field] = levels.take(conditions)
    has_value = np.zeros(length, bool)
    if "failure" in long.columns and len(table.paths) > 1:  # a file that could not be read
        has_value |= (long.lines == 0) & ~long.columns["failure"].is_empty()
    for template in templates:
        by_condition = _cells_by_condition(table, template, matches)
        long.columns[template] = by_condition.take(conditions * len(table) + rows)
        has_value |= ~long.columns[template].is_empty()
    long.note(f"Each cell of {listing(used, 20, plain=True)} is a run.", "columns")

    kept_fields = [Mapped(field, field) for field in fields if field not in columns.theirs]
    with_fields = replace(columns, mapped=(*columns.mapped, *kept_fields))
    return long.take(np.flatnonzero(has_value)), with_fields


def _match_templates(table: TextTable, templates: list[str], columns: Columns) -> _Matches:
    """Return the columns that the templates match. A column goes to the first that it fits."""
    spoken_for = {*KNOWN_COLUMNS, *columns.theirs, *columns.ignored}
    matches: _Matches = {}
    for template in templates:
        free = [name for name in table.columns if name not in spoken_for]
        conditions = {name: _condition(template, table, name) for name in free}
        fitting = {name: condition for name, condition in conditions.items() if condition}
        fields = set(FIELD.findall(template))
        same_fields = fields == set(FIELD.findall(templates[0]))
        if not (fitting and same_fields and fields.isdisjoint(table.columns)):
            raise DataError(
                f"cannot melt {template} from {listing(table.columns, 30, plain=True)}; it must "
                "match columns of numbers, and all such entries need the same new fields",
                table.paths[0],
            )
        for name, condition in fitting.items():
            matches.setdefault(condition, {})[template] = name
            spoken_for.add(name)
    return matches


def _condition(template: str, table: TextTable, name: str) -> _Condition | None:
    """Return the fields of a heading, if it fits the template and its column holds numbers."""
    fixed_texts = FIELD.split(template)[::2]
    patterns = [re.escape(text).replace("_", r"[\s_]+") for text in fixed_texts]
    match = re.fullmatch("(.+?)".join(patterns), table.headings.get(name, ""), re.IGNORECASE)
    if not match or is_summary(match[0]):
        return None
    figures = [split_unit(text)[0] for text in table.columns[name].samples]
    if not any(may_be_number(figure) for figure in figures if figure):
        return None
    return tuple(sorted(zip(FIELD.findall(template), match.groups(), strict=True)))


def _cells_by_condition(table: TextTable, template: str, matches: _Matches) -> TextColumn:
    """Return the template's columns one below the other, empty for a condition that has none."""
    pieces = []
    for by_template in matches.values():
        if template in by_template:
            pieces.append(table.columns[by_template[template]])
        else:
            pieces.append(TextColumn.repeated("", len(table)))
    return TextColumn.concatenated(pieces)
