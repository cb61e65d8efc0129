"""Taking keys and passwords out of the text that a study's own table holds."""

import pandas as pd

from analysis.secrets import masked, masked_field, masked_level


def without_secrets(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with its texts masked. `run` stays, since it is the way to a run's files."""
    table = table.copy(deep=False)
    for name in table.columns.drop("run", errors="ignore"):
        if table[name].dtype.kind == "O":
            table[name] = _masked_column(str(name), table[name])
    return table


def _masked_column(name: str, column: pd.Series) -> pd.Series:
    texts = [value for value in column.unique().tolist() if isinstance(value, str)]
    together = "\n".join(texts)  # one search is far quicker than one for each of a million rows
    if masked_field(name, together) == together:
        return column
    if name in ("failure", "warnings"):
        shown = {text: masked(text) for text in texts}
    else:
        shown = {text: masked_level(name, text) for text in texts}
    return column.map(lambda value: shown.get(value, value))
