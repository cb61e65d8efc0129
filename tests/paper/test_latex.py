"""Tables and figures as they go into a LaTeX document, unedited."""

import os
import re
import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from analysis import open_study
from notebook_run import outputs

CLASSES = ["", "12pt", "twocolumn", "twocolumn,12pt"]
ODD = '50% a_b & #1 $x$ {y} [z] \\input{x} ~^<|> "q" --flag ≥ ω é 東京 🙂 \x1b'


def compiled(folder, options, body):
    """The text of a document, once it has compiled with nothing past a margin or a page's foot."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs pdflatex and pdftotext")
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}"
    document = rf"{preamble}\begin{{document}}Text. {body}\end{{document}}"
    (folder / "paper.tex").write_text(document, "utf-8")
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(latex, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert re.findall("Overfull.*|Float too large.*", done.stdout) == []
    text = ["pdftotext", "-raw", "paper.pdf", "-"]
    return subprocess.run(text, cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def study(tmp_path):
    return open_study(pd.DataFrame({"requests_per_s": [1.0]}), out=tmp_path)


@pytest.mark.parametrize("options", CLASSES)
def test_any_table_fits_and_keeps_its_values(study, tmp_path, options):
    values = np.arange(10_001.0, 10_001 + 90 * 20).reshape(90, 20)
    wide = pd.DataFrame(values).add_prefix("latency_mean_")
    wide.insert(0, "server", [f"server {row}" for row in range(90)])
    tables = {
        "narrow": pd.DataFrame({"a": [1.5], "b": ["x"]}),
        "wide-and-long": wide,
        "odd": pd.DataFrame({ODD: ["*", "[1pt]", ODD], "url": ["/WM" * 50, "W" * 200, "m" * 12]}),
        "prose": pd.DataFrame({"observed": ["Some words here. " * 30] * 9, "next": "Go on. " * 20}),
    }
    for name, table in tables.items():
        study.show(name, table, ODD)
    text = compiled(tmp_path, options, "".join(rf"\input{{{name}}}" for name in tables))
    assert {f"{value:,.0f}" for value in values.flat} <= set(text.split())
    assert "U+6771" in text and "--flag" in text
    assert set(re.findall(r"Table (\d+):", text)) == {"1", "2", "3", "4"}


def test_a_narrow_table_and_a_figure_stay_in_their_column(study, tmp_path):
    figure, ax = plt.subplots(figsize=(3.1, 2.2))
    ax.plot([1, 2], label="a line")
    study.show("mine-figure", figure)
    study.show("mine-table", pd.DataFrame({"build": ["old", "new"], "estimate": [1.234, 5.678]}))
    assert "table*" not in (tmp_path / "mine-table.tex").read_text()
    body = r"\input{mine-table}\par\noindent\includegraphics{mine-figure}"
    assert {"5.68", "line"} <= set(compiled(tmp_path, "twocolumn", body).split())


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["crossover", "claims", "health", "versus", "anova", "handshake"])
def test_a_notebooks_tables_fit_alone_and_together(name, tmp_path):
    folder = shutil.copytree(outputs(name), tmp_path / "out")
    alone = sorted(path.stem for path in folder.glob(f"{name}-*.tex"))
    assert alone and alone == sorted(path.stem for path in folder.glob(f"{name}-*.csv"))
    body = "".join(rf"\input{{{table}}}\clearpage " for table in alone) + rf"\input{{{name}}}"
    for options in ("", "twocolumn"):
        assert f"Table {2 * len(alone)}:" in compiled(folder, options, body)
