import pytest

from notebook_run import run

CELLS = """# %% parameters
size = 1
# %% runs
runs = [size, 2]
# %% answer
import IPython.display, matplotlib.pyplot as plt
IPython.display.display(runs)
plt.plot(runs)
sum(runs)
# %%
raise type("SystemExit", (Exception,), {}) if size else ValueError
"""


def test_the_runner_injects_edits_shows_and_stops(tmp_path):
    (path := tmp_path / "cells.txt").write_text(CELLS)
    notebook = run(path, size=5, edit={"runs": "runs = runs[:1]"})
    assert notebook.stopped and notebook.shown == notebook.tagged["answer"]
    runs, total, figure = notebook.shown
    assert (runs, total, len(figure.axes)) == ([5], 5, 1)
    assert run(path, until="runs").shown == []
    with pytest.raises(ValueError):
        run(path, size=0)
    with pytest.raises(LookupError, match="absent"):
        run(path, edit={"absent": ""})
