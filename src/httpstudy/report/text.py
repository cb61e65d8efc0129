"""What a report prints to the terminal."""

import textwrap
from collections import defaultdict

from analysis import wording
from httpstudy.report.section import Overview, Section
from httpstudy.report.summary import Report, Row, cut
from httpstudy.report.typed_parameters import option_for
from httpstudy.terminal import printable

_MOST_LINES = 37  # with the progress, a gap and the page's path, they make 40
_NARROWEST, _WIDEST = 80, 100
_LONGEST_TITLE, _LONGEST_LIST = 100, 380


def as_text(report: Report, columns: int) -> str:
    """Return the page's first screen, for a terminal with this many columns."""
    width = min(max(columns, _NARROWEST), _WIDEST)
    lines = [*_wrapped(f"{cut(report.title, _LONGEST_TITLE)}: {report.line}", width), ""]
    if report.advice:
        lines += [*_wrapped(" ".join(["No notebook can answer.", *report.advice]), width), ""]
    for row in report.rows:
        lines += [*_row_lines(row, width), ""]
    if report.beyond_rows:
        lines += _list_lines("Also on the page", report.beyond_rows, width)
    if report.unanswered:
        lead = "Not answered, for lack of what the page names"
        lines += _list_lines(lead, report.unanswered, width)
    return "\n".join(lines[:_MOST_LINES])


def unheeded_options(report: Report) -> list[str]:
    """Return a warning for each option that was given, and that some notebook has no use for."""
    lacking = defaultdict(list)
    for section in [*report.answered, *report.unanswered]:
        for parameter in section.unheeded:
            if parameter != "data":  # a notebook that opens no study may well be meant so
                lacking[parameter].append(printable(section.name))
    return [
        f"{wording.WARNING}{option_for(parameter)} may have had no effect in "
        f"{wording.listing(names)}, for lack of the parameter {parameter}. "
        "`httpstudy init` gives notebooks that have it."
        for parameter, names in lacking.items()
    ]


def _row_lines(row: Row, width: int) -> list[str]:
    heading = cut(row.section.title, _LONGEST_TITLE)
    if row.remark:
        heading += f" [{row.remark}]"
    lines = _wrapped(heading, width)
    for label, finding in row.answers:
        text = f"{label}: {finding.text}" if label else finding.text
        lines += _wrapped(text, width, indent="  ")
    if row.overview:
        lines += _table_lines(row.overview, width)
    return lines


def _table_lines(overview: Overview, width: int) -> list[str]:
    """Return a table in aligned columns, or if it is too wide each row as a list."""
    _, *headings = overview.header
    rows = [[printable(cell) for cell in row] for row in [["", *headings], *overview.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if max(map(len, aligned)) <= width:
        return aligned
    lines = []
    for group, *cells in overview.rows:
        listed = "; ".join(f"{name}: {cell}" for name, cell in zip(headings, cells, strict=True))
        lines += _wrapped(f"{group} – {listed}", width, indent="  ")
    return lines


def _list_lines(lead: str, sections: list[Section], width: int) -> list[str]:
    names = wording.listing((section.name for section in sections), most=20)
    return _wrapped(cut(f"{lead}: {names}.", _LONGEST_LIST), width)


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
