"""The parts of the survey: a study's files, runs, design and metrics, each as lines."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from analysis.design.roles import Design, Role
from analysis.runs.multi_run_files import RUN_IN_FILE, WARM_UP
from analysis.runs.pattern import natural_order
from analysis.runs.run_files import RunFile
from analysis.wording import listing
from httpstudy.cli.survey.lines import MOST_LINES, as_typed, capped, tally
from httpstudy.report.catalogue import displaced, notebooks

_MOST_ABSENT_METRICS = 9  # the usual ones come first, and the rest are for special studies
_HOW_TO_OVERRULE = "To overrule a role, add an option such as --roles 'workers=factor, day=fact'."


def file_lines(descriptions: Mapping[str, str]) -> list[str]:
    """Return what each file is, or of many files how many there are of each kind."""
    if len(descriptions) <= MOST_LINES:
        return [f"{name}: {description}" for name, description in descriptions.items()]
    kinds = defaultdict(list)
    for name, description in descriptions.items():
        kinds[description].append(name)
    lines = [
        f"{len(names):,} × {description}: {listing(names, 2, plain=True)}"
        for description, names in kinds.items()
    ]
    return capped(lines)


def run_lines(runs: pd.DataFrame, bad_files: Mapping[int, Sequence[RunFile]]) -> list[str]:
    """Return how many runs there are, and why some failed, unless a bad file has said that."""
    total = f"{len(runs):,}"
    failed = runs["failure"].count()
    if failed:
        total += f", of which {failed:,} failed"
    other_failures = runs["failure"].reset_index(drop=True).drop(list(bad_files))
    return [total, *tally(other_failures)]


def shared_file_lines(design: Design) -> list[str]:
    """Return a table of the runs if a file holds several, so that a warm-up can be spotted."""
    runs = design.runs
    if RUN_IN_FILE not in runs:
        return []
    columns = dict.fromkeys(["run", RUN_IN_FILE, WARM_UP, *design.factors, "requests_per_s"])
    shown = runs.head(MOST_LINES).filter(list(columns)).round({"requests_per_s": 1})
    lines: list[str] = shown.map(as_typed).to_string(index=False).splitlines()
    if len(runs) > len(shown):
        lines.append(f"and {len(runs) - len(shown):,} more")
    lines.append(
        f"To leave out a warm-up that no line names, select the others, as in {RUN_IN_FILE}=2,3."
    )
    return lines


def design_lines(design: Design) -> list[str]:
    """Return each column's role, the cells, whether the runs pair up, and how to overrule it."""
    return [*repr(design).splitlines(), _HOW_TO_OVERRULE]


def factor_lines(design: Design) -> list[str]:
    """Return the levels of each factor, and of the block."""
    columns = design.having(Role.FACTOR) + design.having(Role.BLOCK)
    return [f"{name}: {_levels(design.runs[name])}" for name in columns]


def _levels(column: pd.Series) -> str:
    levels = column.dropna().unique().tolist()
    levels.sort(key=natural_order if pd.api.types.is_string_dtype(column) else None)
    text = listing(map(as_typed, levels), plain=True)
    if column.hasnans:
        text += f" (empty in {column.isna().sum():,} runs)"
    return text


def metric_lines(design: Design) -> list[str]:
    """Return in how many of the good runs each metric was measured, and then those in none."""
    runs = design.runs
    metrics = [name for name in runs if design.roles.get(name) is Role.METRIC]
    good = runs.loc[runs["failure"].isna(), metrics]
    counts = good.count()
    lines = [f"{name}: {count:,} of {len(good):,} runs" for name, count in counts.items() if count]
    absent = [name for name, count in counts.items() if not count]
    if absent:
        lines.append(f"not measured: {listing(absent, _MOST_ABSENT_METRICS, plain=True)}")
    return lines


def notebook_lines(runs: pd.DataFrame) -> list[str]:
    """Return the notebooks that can answer, and then the others with what they need."""
    leading, able, unable = [], [], []
    giving_way = displaced(notebooks(), runs)
    for name, notebook in notebooks().items():
        if not notebook.report:
            continue
        if notebook.is_the_question(runs):
            leading.append(f"{name}: can answer, and leads the report. {notebook.title}")
        elif name in giving_way:
            unable.append(f"{name}: cannot answer. It needs {giving_way[name]}")
        elif notebook.may_answer(runs):
            able.append(f"{name}: can answer")
        else:
            unable.append(f"{name}: cannot answer. It needs {notebook.needs}")
    return leading + able + unable
