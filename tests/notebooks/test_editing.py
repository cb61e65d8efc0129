"""What a reader changes in a notebook reaches its answer and its figures."""

import pandas as pd
import pytest
from scipy import stats

import simulated
from asking import ask

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
BOUNDED = ["estimate", "low", "high"]
STUDIES = {
    "memory": simulated.idle,
    "descriptors": simulated.idle,
    "crossover": simulated.sweep,
    "anova": simulated.sweep,
    "planning": simulated.sweep,
    "versus": simulated.sweep,
    "saturation": simulated.loaded,
    "template": simulated.loaded,
    "loss": simulated.lossy,
    "servers": simulated.lossy,
    "stacks": simulated.lossy,
}
SCRATCH = """
runs = runs.query("repetition != 1").reset_index(drop=True)
runs["noise"] = [hash(n / 7) % 997 for n in range(len(runs))]
runs["late"] = runs.index > len(runs) / 2
runs["newer"] = runs.protocol.map({"h2": "no", "h3": "yes"})
"""


@pytest.mark.parametrize("name", STUDIES)
def test_a_filter_gives_the_answer_of_its_runs_and_scratch_columns_change_nothing(name, rng):
    runs = STUDIES[name](rng, 4)
    edited, fewer = (
        ask(name, runs, edit={"runs": SCRATCH}),
        ask(name, runs.query("repetition != 1")),
    )
    assert not edited.stopped
    pd.testing.assert_frame_equal(edited.table[BOUNDED], fewer.table[BOUNDED])


def test_a_rescaled_column_rescales_the_answer(rng):
    runs = simulated.idle(rng)
    doubled = ask(
        "memory", runs, edit={"runs": "runs = runs.eval('memory_delta_kib = 2 * memory_delta_kib')"}
    )
    factors = doubled.table["estimate"] / ask("memory", runs).table["estimate"]
    assert list(factors) == pytest.approx([2, 2, 1])


def test_a_filter_that_leaves_nothing_stops_the_notebook(rng):
    for name in STUDIES:
        assert ask(name, STUDIES[name](rng, 2), edit={"runs": "runs = runs[:0]"}).stopped, name


def test_the_anovas_formula_gives_its_table_even_with_odd_names(rng):
    odd = "__import__('os') + x"
    runs = simulated.design(rng, 3, protocol=["h2", "h3"], **{odd: ["a", "b", "c"]})
    notebook = ask("anova", runs.assign(requests_per_s=rng.uniform(1, 2, 18)), whole=True)
    (table,) = notebook.tables.values()
    assert sorted(table["F"].dropna()) == pytest.approx(sorted(notebook.table["F"].dropna()))


def test_the_template_gives_the_t_interval(rng):
    runs = simulated.loaded(rng, connections=[8]).assign(cpu_s_per_request=rng.uniform(1, 2, 5))
    bounds = stats.ttest_1samp(1e3 * runs["cpu_s_per_request"], 0).confidence_interval()
    assert list(ask("template", runs).table.loc[0, ["low", "high"]]) == pytest.approx(bounds)
