import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import DataError, find_crossover
from analysis.estimators.cost import fit_cost, interpolations
from analysis.topics.setups import crossover_change
from simulated import kinds, warning

X, Y = "file_size_kb", "requests_per_s"
PRINTED = pd.DataFrame(
    {"protocol": ["h2", "h2", "h3", "h3"], X: [100, 1000] * 2, Y: [643, 485, 1403, 254]}
)


def with_ratios(rng, *ratios):
    runs = simulated.design(rng, 5, protocol=["h2", "h3"], **{X: simulated.SIZES[: len(ratios)]})
    wanted = runs[X].map(dict(zip(simulated.SIZES, ratios, strict=False)))
    rate = wanted.where(runs["protocol"] == "h3", 1) * simulated.scatter(rng, runs, 0.02)
    return runs.assign(**{Y: rate})


def test_it_finds_the_crossing_and_who_wins_on_each_side(rng):
    runs = simulated.sweep(rng)
    for metric in (Y, "latency_mean_s"):
        found = find_crossover(runs, X, metric)
        assert (found.verdict, found.below, found.above) == ("crossover", "h3", "h2")
        assert found.low < simulated.CROSSOVER_KB < found.high


def test_the_order_and_spelling_of_the_protocols_do_not_matter(rng):
    runs = simulated.sweep(rng)
    plain = find_crossover(runs, X, Y)
    spelt = runs.replace({"protocol": {"h2": "HTTP/2", "h3": "HTTP/3 (QUIC)"}})
    other = find_crossover(spelt, X, Y, between=("http3", "H2"))
    assert (other.estimate, other.low, other.high) == pytest.approx(
        (plain.estimate, plain.low, plain.high)
    )
    assert other.below == "h3"


def test_an_unknown_metric_names_no_winner_unless_told(rng):
    runs = simulated.sweep(rng).rename(columns={Y: "score"})
    untold, told = (find_crossover(runs, X, "score", better=way) for way in (None, "lower"))
    assert (untold.better, untold.below, told.below) == (None, "h3", "h2")
    assert "ahead" not in untold.sentence


def test_one_value_per_cell_gives_an_estimate_but_no_verdict():
    found = find_crossover(PRINTED, X, Y)
    # ln(1403/643) = 0.7802 and ln(254/485) = -0.6468, so 100 * 10 ** (0.7802 / 1.4270) = 352.2.
    assert found.estimate == pytest.approx(352.2, abs=0.1)
    assert (found.low, found.high, found.verdict) == (None, None, "inconclusive")
    assert kinds(found) == ["no interval", "range"]


def test_the_interpolation_moves_the_printed_crossover():
    found = interpolations(PRINTED.pivot_table(Y, X, "protocol"))
    assert [round(size) for size in found.values()] == [352, 379, 585, 790]


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [((0.9, 0.7, 0.5), "none"), ((1.02, 0.7, 0.5), "inconclusive"), ((1, 1, 1), "inconclusive")],
)
def test_it_never_extrapolates(rng, ratios, verdict):
    found = find_crossover(with_ratios(rng, *ratios), X, Y)
    assert (found.verdict, found.estimate, found.low, found.high) == (verdict, None, None, None)


def test_several_crossings_are_reported_as_several(rng):
    found = find_crossover(with_ratios(rng, 2, 0.5, 0.5, 2), X, Y)
    assert [c.below for c in found.crossings] == ["h3", "h2"]
    assert [c.estimate for c in found.crossings] == pytest.approx([22.6, 90.5], rel=0.03)
    assert kinds(found) == ["shape"]
    assert [row["estimate"] for row in found.to_rows()] == [c.estimate for c in found.crossings]


@pytest.mark.parametrize(("power", "below", "above"), [(1, "h3", "h2"), (-1, "h2", "h3")])
def test_means_that_cross_three_times_within_one_interval_are_each_named(power, below, above):
    ratios = dict(zip(simulated.SIZES, (2, 0.98, 1.02, 0.5), strict=False))
    rows = [("h2", size, 1) for size in ratios for _ in range(3)]
    rows += [
        ("h3", size, (r * off) ** power) for size, r in ratios.items() for off in (1, 1.25, 0.8)
    ]
    found = find_crossover(pd.DataFrame(rows, columns=["protocol", X, Y]), X, Y)
    # 16 * 2 ** (ln 2 / (ln 2 - ln 0.98)) = 31.4, and likewise 45.4 and 65.2.
    assert "31.4, 45.4 and 65.2 kB" in found.sentence
    assert (len(found.crossings), found.below, found.above) == (1, below, above)
    assert found.low < 31.4 < 65.2 < found.high


@pytest.mark.parametrize("repetitions", [1, 5])
@pytest.mark.parametrize(
    ("who", "size", "y", "nothing"),
    [("h3", 128, Y, 0), ("h2", 16, Y, 0), ("h3", 2048, "latency_mean_s", np.nan)],
)
def test_a_side_that_served_nothing_opens_the_answer(rng, repetitions, who, size, y, nothing):
    runs = simulated.sweep(rng, repetitions)
    lost = (runs["protocol"] == who) & (runs[X] == size)
    runs.loc[lost, [y, "requests_ok"]] = nothing, 0
    found = find_crossover(runs, X, y)
    assert found.collapses == {size: who}
    assert f"{size:,} kB" in found.sentence.split(". ")[0]


@pytest.mark.parametrize(("who", "verdict"), [("h3", "inconclusive"), ("h2", "none")])
def test_the_leaders_collapse_keeps_a_crossover_open(rng, who, verdict):
    runs = with_ratios(rng, 2, 2, 2)
    runs.loc[(runs["protocol"] == who) & (runs[X] == 64), Y] = 0
    assert find_crossover(runs, X, Y).verdict == verdict


@pytest.mark.parametrize("ratios", [(2, 1.5, 0.5), (2, 2, 2)])
@pytest.mark.parametrize("search", [{}, {"searched": X, "search_width": 0.25}])
def test_with_unlike_sides_nobody_leads(rng, ratios, search):
    runs = with_ratios(rng, *ratios).assign(**search)
    alike = find_crossover(runs.assign(machine="one"), X, Y)
    assert alike.verdict != "inconclusive" and alike.table["lead"].notna().any()

    found = find_crossover(runs.assign(machine=runs["protocol"] + "-host"), X, Y)
    assert (found.verdict, found.crossings, found.estimate) == ("inconclusive", (), None)
    assert (found.below, found.above) == (None, None)
    assert found.table["lead"].isna().all()
    assert list(found.table["ratio"]) == list(alike.table["ratio"])
    assert "unlike sides" in kinds(found)


def test_with_unlike_sides_a_collapse_gives_no_lead_either(rng):
    runs = with_ratios(rng, 2, 2, 2)
    runs.loc[(runs["protocol"] == "h2") & (runs[X] == 64), Y] = 0
    assert find_crossover(runs.assign(machine=runs["protocol"]), X, Y).sentence == (
        "HTTP/2 served nothing at 64 kB. No crossover of request rate is shown or ruled out "
        "between 16 and 32 kB. The sides were not measured alike, so neither is said to lead."
    )


def test_the_sentence():
    runs = pd.concat([PRINTED.assign(repetition=n) for n in (1, 2)], ignore_index=True)
    runs.loc[8], runs.loc[9] = ("h2", 5000, 90, 1), ("h3", 5000, 0, 1)
    assert find_crossover(runs, X, Y).sentence == (
        "HTTP/3 served nothing at 5,000 kB, where HTTP/2 leads. The curves of request rate cross "
        "at 352 kB (95% interval 352 to 352): HTTP/3 is ahead below it and HTTP/2 above. The "
        "8 measured runs show that HTTP/3 is ahead at 100 kB, and HTTP/2 is ahead at 1,000 kB."
    )


def test_pairing_cancels_drift(rng):
    runs = simulated.sweep(rng, noise=0.02, drift=0.15)
    paired, unpaired = (find_crossover(r, X, Y) for r in (runs, runs.drop(columns="repetition")))
    assert paired.high - paired.low < (unpaired.high - unpaired.low) / 3


def test_what_cannot_be_compared_is_named(rng):
    runs = simulated.sweep(rng)
    lone = runs[(runs["protocol"] == "h2") | (runs[X] != 16)]
    assert "16" in warning(find_crossover(lone, X, Y), "left out")
    with pytest.raises(DataError, match=r"no run has protocol 'h1\.1'"):
        find_crossover(runs, X, Y, between=("h1.1", "h3"))
    with pytest.raises(DataError, match="two or more values of file_size_kb"):
        find_crossover(runs[runs[X] == 16], X, Y)


def test_the_cost_model_recovers_its_terms_and_knows_another_shape(rng):
    runs = simulated.sweep(rng, protocol=["h3"], noise=0.01)
    cost = fit_cost(runs, Y)
    assert (cost.fixed.estimate, cost.per_mb.estimate) == pytest.approx((0.4, 3.6), rel=0.02)
    assert cost.lack_of_fit_p > 0.01
    bent = fit_cost(runs.assign(**{Y: runs[Y] ** 0.5}), Y)
    assert (bent.lack_of_fit_p < 1e-4, kinds(bent)) == (True, ["shape"])


def test_the_shift_of_a_crossover_has_the_true_factor_in_its_interval(rng):
    dearer = simulated.COSTS | {"h2": (2.6, 0.0006)}  # twice the gap in fixed costs
    before, after = (
        find_crossover(simulated.sweep(rng, costs=costs), X, Y)
        for costs in (simulated.COSTS, dearer)
    )
    _, low, high = crossover_change(after, before)
    assert 1.5 < low < 2 < high < 2.6
