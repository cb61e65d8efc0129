"""`template` speaks of its parameter `y` in every cell."""

import pandas as pd
import pytest

from analysis import DataError
from asking import ask, written

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


@pytest.mark.parametrize(
    ("y", "by", "scale", "words", "first_mean"),
    [
        ("latency_p99_s", "protocol", 1e3, "99th percentile response time", "2,000 ms"),
        ("requests_per_s", "build", 1, "request rate", "2.00 requests/s"),
        ("gain_{in}_[$]", "build", -1, "gain_{in}_[$]", "-2.00"),
    ],
)
def test_every_cell_honours_y(y, by, scale, words, first_mean):
    values = pd.Series([1.5, 2.5, 2.0, 4.5, 5.5, 5.0]) * (-1 if scale < 0 else 1)
    sides = ["h2", "h3"] if by == "protocol" else ["new", "old"]
    notebook = ask("template", pd.DataFrame({by: sorted(sides * 3), y: values}), whole=True, y=y)

    means = pytest.approx([2 * scale, 5 * scale])
    assert list(notebook.table["estimate"]) == means
    assert list(written(notebook, "template-table")["estimate"]) == means
    assert f"For the {words}, the runs average {first_mean} (" in repr(notebook.answer)
    picture, table = notebook.shown[-2:]
    assert words in picture.caption and words in table.caption
    assert "CPU" not in notebook.said and "unlabelled" not in notebook.said

    (ax,) = picture.figure.axes
    drawn = [line.get_ydata()[0] for line in ax.lines if line.get_markerfacecolor() == "none"]
    low, high = ax.get_ylim()
    assert drawn == means and all(low < mean < high for mean in drawn)


def test_a_study_without_the_metric_gets_no_answer():
    notebook = ask("template", pd.DataFrame({"build": list("ab"), "fds": [1, 2]}), whole=True)
    assert notebook.stopped and notebook.answer.needs == "runs with cpu_s_per_request"


@pytest.mark.parametrize(("y", "cause"), [("fdss", "Did you mean 'fds'"), ("build", "no numbers")])
def test_a_y_that_is_no_metric_is_refused(y, cause):
    with pytest.raises(DataError, match=cause):
        ask("template", pd.DataFrame({"build": list("ab"), "fds": [1, 2]}), y=y)
