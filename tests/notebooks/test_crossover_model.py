"""The crossover that two costs predict, and how it is held against a sweep."""

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import topics
from asking import ask, written

HANDSHAKE_MS = {"ecdsa": 0.4, "rsa2048": 1.3, "rsa4096": 5.0}
H3_HANDSHAKE_MS, H2_MS_PER_KB = 1.0, 0.001
H3_MS_PER_KB = {"off": 0.011, "on": 0.005}
# (5 - 1) / (0.011 - 0.001), and so on.
TRUTH_KB = {
    ("rsa4096", "off"): 400,
    ("rsa4096", "on"): 1000,
    ("rsa2048", "off"): 30,
    ("rsa2048", "on"): 75,
}


def study(rng, noise=0.02, bytes_in_sweep=1.0, sweep=True):
    """As in the plan `keys`. `bytes_in_sweep` makes HTTP/3's bytes dearer on new connections."""
    rows = []
    sizes = {"cost_handshake": [1], "cost_kb": [1000], "sweep": [5, 20, 60, 200, 600, 2000] * sweep}
    for part, part_sizes in sizes.items():
        for kb in part_sizes:
            opens = part != "cost_kb"
            carries = {"cost_handshake": 0, "cost_kb": 1, "sweep": 1}[part]
            for key in HANDSHAKE_MS if opens else ["ecdsa"]:
                ms = opens * HANDSHAKE_MS[key] + carries * H2_MS_PER_KB * kb
                rows.append((f"{part}_h2", "h2", key, None, kb, ms))
            for gso, per_kb in H3_MS_PER_KB.items():
                per_kb *= bytes_in_sweep if part == "sweep" else 1
                ms = opens * H3_HANDSHAKE_MS + carries * per_kb * kb
                rows.append((f"{part}_h3", "h3", "ecdsa", gso, kb, ms))
    names = ["scenario", "protocol", "certificate", "gso", "file_size_kb", "ms"]
    cells = pd.DataFrame(rows, columns=names)
    blocks = [cells.sample(frac=1, random_state=rng).assign(repetition=n) for n in range(1, 5)]
    runs = pd.concat(blocks, ignore_index=True).assign(server="nginx")
    cpu_s = runs.pop("ms") / 1e3 * simulated.scatter(rng, runs, noise)
    return runs.assign(cpu_s_per_request=cpu_s, requests_per_s=1 / cpu_s)


def model_of(runs):
    notebook = ask("handshake", runs, whole=True)
    return notebook, written(notebook, "handshake-model").set_index(["certificate", "gso"])


def test_the_model_holds_where_the_costs_add_up(rng):
    notebook, model = model_of(study(rng))
    for setup, size_kb in TRUTH_KB.items():
        assert model.loc[setup, "estimate"] == pytest.approx(size_kb, rel=0.15)
        assert model.loc[setup, "measured"] == pytest.approx(size_kb, rel=0.2)
    assert model.loc["ecdsa", "estimate"].isna().all()
    assert set(model.loc["ecdsa", "sweep"]) == {"none"}
    assert set(model["verdict"]) == {"holds"}
    assert "two costs predict none with ecdsa (the sweep finds none)" in notebook.said


@pytest.mark.acceptance
def test_the_model_fails_where_they_do_not_and_the_sweep_moves_no_prediction():
    _, fair = model_of(study(np.random.default_rng(1)))
    _, model = model_of(study(np.random.default_rng(1), bytes_in_sweep=2))
    pd.testing.assert_series_equal(model["estimate"], fair["estimate"])
    row = model.loc["rsa4096", "off"]
    assert row["verdict"] == "fails"
    assert row["error, %"] == pytest.approx(100 * (400 / (4 / 0.021) - 1), abs=25)


@pytest.mark.acceptance
def test_the_predictions_interval_covers_the_truth(rng):
    covered = []
    for _ in range(60):
        setups = topics.crossover_setups(study(rng, noise=0.08))
        runs = setups[setups["Group"] == "nginx, certificate rsa4096, gso off"]
        (row,) = topics.predict_crossover(runs).to_rows()
        covered.append(row["low"] <= 400 <= row["high"])
    assert np.mean(covered) >= 0.9


def test_costs_without_a_sweep_get_no_answer(rng):
    notebook = ask("handshake", study(rng, sweep=False))
    assert notebook.stopped and "the plan crossover" in notebook.answer.needs
