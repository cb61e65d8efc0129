import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

import simulated
from analysis import DataError, anova, variance_components
from simulated import kinds

Y, FACTORS = "requests_per_s", ["protocol", "file_size_kb"]
FORMULA = f"np.log({Y}) ~ C(protocol) * C(file_size_kb) + C(repetition)"
TERMS = {
    "protocol": "C(protocol)",
    "file_size_kb": "C(file_size_kb)",
    "protocol:file_size_kb": "C(protocol):C(file_size_kb)",
    "repetition": "C(repetition)",
}


def test_an_unbalanced_design_matches_statsmodels(rng):
    runs = simulated.sweep(rng, drift=0.05, noise=0.3).iloc[7:]
    table = anova(runs, Y, FACTORS, log=True).table
    model = smf.ols(FORMULA, runs).fit()
    peer, robust = anova_lm(model, typ=2), anova_lm(model, typ=2, robust="hc3")
    for ours, theirs in TERMS.items():
        found = table.loc[ours, ["sum_sq", "df", "F", "p_value"]]
        assert list(found) == pytest.approx(list(peer.loc[theirs]))
    for ours in ("protocol:file_size_kb", "repetition"):
        assert table.loc[ours, "p_robust"] == pytest.approx(robust.loc[TERMS[ours], "PR(>F)"])


def test_one_factor_by_hand_and_by_welch():
    groups = [[1, 2, 3], [4, 6, 8]]
    runs = pd.DataFrame({"my group": list("aaabbb"), "y (ms)": np.concatenate(groups)})
    row = anova(runs, "y (ms)", ["my group"]).table.loc["my group"]
    # Between 24 on 1 df, within 10 on 4: F = 9.6, and omega² = (24 - 2.5) / (34 + 2.5).
    assert (row["sum_sq"], row["F"], row["omega_sq"]) == pytest.approx((24, 9.6, 21.5 / 36.5))
    assert row["p_robust"] == pytest.approx(stats.ttest_ind(*groups, equal_var=False).pvalue)
    shifted = runs.assign(**{"y (ms)": runs["y (ms)"] + 1e12})
    assert anova(shifted, "y (ms)", "my group").table.loc["my group", "F"] == pytest.approx(9.6)


def test_crossing_curves_are_never_called_no_effect(rng):
    runs = simulated.design(rng, 5, protocol=["h2", "h3"], file_size_kb=[10, 1000])
    ahead = (runs["protocol"] == "h3") == (runs["file_size_kb"] == 10)
    result = anova(runs.assign(**{Y: (1 + ahead) * simulated.scatter(rng, runs, 0.03)}), Y, FACTORS)
    assert result.table.loc["protocol", "p_value"] > 0.05
    assert result.verdicts["protocol"] == "see interaction"
    assert "no effect" not in result.sentence.lower()


def test_a_crossing_is_seen_beside_a_factor_that_takes_nearly_all_the_variance(rng):
    runs = simulated.design(rng, 5, protocol=["h2", "h3"], file_size_kb=[1, 10000])
    ahead = (runs["protocol"] == "h3") == (runs["file_size_kb"] == 1)
    runs[Y] = (1 + 0.2 * ahead) / runs["file_size_kb"] * simulated.scatter(rng, runs, 0.01)
    result = anova(runs, Y, FACTORS, log=True)
    assert result.table.loc["protocol:file_size_kb", "omega_sq"] < 0.01
    assert list(result.verdicts[FACTORS]) == ["see interaction", "effect"]


def two_builds(*factors, **columns):
    """Builds a and b, four times over. Each of `factors` is b's lead in one mode."""
    rows = [
        (build, mode, repetition, (100 + off) * (factor if build == "b" else 1))
        for mode, factor in enumerate(factors)
        for build, offs in (("a", (0, 2, -2, 0)), ("b", (2, 0, 0, -2)))
        for repetition, off in enumerate(offs)
    ]
    return pd.DataFrame(rows, columns=["build", "mode", "repetition", "y"]).assign(**columns)


AGREE = " The repetitions are not shown to differ (under 0.1% of the variance)."


@pytest.mark.parametrize(
    ("runs", "factors", "sentence"),
    [
        (
            two_builds(1).drop(columns="repetition"),
            ["build"],
            "The y is not shown to depend on build, but the data still allow its levels to differ "
            "by a factor of 1.03. build b ÷ build a is 1.00 (95% interval 0.972 to 1.03).",
        ),
        (
            two_builds(2, 3),
            ["build", "mode"],
            "The y depends on build (82% of the variance), mode (9%) and the interaction of build "
            "with mode (9%). build b ÷ build a runs from 2.00 (95% interval 1.93 to 2.07) at "
            "mode 0 to 3.00 (95% interval 2.89 to 3.11) at mode 1." + AGREE,
        ),
        (two_builds(1, y=5), ["build"], "The effects on y cannot be tested with these runs."),
    ],
)
def test_the_sentence(runs, factors, sentence):
    assert anova(runs, "y", factors).sentence == sentence


def test_the_repetition_can_be_the_factor():
    runs = two_builds(1).drop(columns="build")
    result = anova(runs.assign(y=runs["y"] + 50 * runs["repetition"]), "y", "repetition")
    assert f"repetition ({result.table.loc['repetition', 'omega_sq']:.0%}" in result.sentence


def test_values_below_zero_get_no_ratio():
    runs = two_builds(1)
    assert "factor" not in anova(runs.assign(y=runs["y"] - 99), "y", "build").sentence


@pytest.mark.parametrize("name", ["ratio", "low", "against"])
def test_of_many_levels_the_two_furthest_apart_are_compared(rng, name):
    runs = simulated.design(rng, 2, **{name: range(1, 151)})
    result = anova(runs.assign(y=runs[name] * (1 + runs["repetition"] / 1e3)), "y", name)
    assert f"{name} 150 ÷ {name} 1, is 150 " in result.sentence


def test_an_empty_cell_costs_a_degree_of_freedom(rng):
    runs = simulated.sweep(rng).query("not (protocol == 'h3' and file_size_kb == 16)")
    result = anova(runs, Y, FACTORS, log=True)
    assert list(result.table["df"]) == [1, 7, 6, 4, 56]
    assert kinds(result) == ["missing cells"]


def test_one_repetition_cannot_test_the_interaction(rng):
    result = anova(simulated.sweep(rng, repetitions=1), Y, FACTORS)
    assert list(result.table.index) == [*FACTORS, "Residual"]
    assert "design" in kinds(result)
    assert result.verdicts["protocol"] == "not tested"


def test_repetitions_that_hold_one_protocol_each_are_no_blocks(rng):
    runs = simulated.sweep(rng, file_size_kb=[16, 32])
    runs["repetition"] += 5 * (runs["protocol"] == "h3")
    result = anova(runs, Y, FACTORS, log=True)
    assert "repetition" not in result.table.index
    assert result.table.loc["protocol", "p_value"] < 1e-6


def test_pairwise_ratios_are_paired_t_tests_with_holms_correction(rng):
    runs = simulated.sweep(rng, noise=0.4).sort_values("repetition")
    ratios = anova(runs, Y, FACTORS, log=True).pairwise
    peer = [
        stats.ttest_rel(*(np.log(cell[cell["protocol"] == p][Y].to_numpy()) for p in ("h3", "h2")))
        for _, cell in runs.groupby("file_size_kb")
    ]
    assert list(ratios["low"]) == pytest.approx([np.exp(t.confidence_interval()[0]) for t in peer])
    holm = multipletests([t.pvalue for t in peer], method="holm")[1]
    assert list(ratios["p_holm"]) == pytest.approx(list(holm))


def test_broken_assumptions_are_found(rng):
    runs = simulated.sweep(rng, repetitions=8)
    assert set(anova(runs, Y, FACTORS, log=True).checks["verdict"]) == {"passes"}
    assert anova(runs, Y, FACTORS).checks.loc["equal spreads", "verdict"] == "fails"
    runs[Y] *= np.exp(0.2 * np.sin(runs.index / 2))
    assert anova(runs, Y, FACTORS, log=True).checks.loc["independent runs", "verdict"] == "fails"


def test_a_continuous_factor_is_refused(rng):
    runs = pd.DataFrame({"x": np.arange(2000), "y": rng.normal(size=2000)})
    with pytest.raises(DataError, match="limit is 1,000"):
        anova(runs, "y", ["x"])


def test_variance_components_by_hand():
    runs = pd.DataFrame({"batch": list("aaabbb"), "y": [1, 2, 3, 4, 6, 8]})
    parts = variance_components(runs, "y", "batch")
    # Mean squares 24 and 2.5, three runs a batch: (24 - 2.5) / 3.
    assert (parts.between, parts.within) == pytest.approx((21.5 / 3, 2.5))
    # Groups of 3 and 2: mean squares 10.8 and 4 / 3, and an effective size of 5 - 13 / 5.
    assert variance_components(runs[:5], "y", "batch").between == pytest.approx(
        (10.8 - 4 / 3) / 2.4
    )


def test_a_negative_variance_is_given_as_zero():
    runs = pd.DataFrame({"batch": list("aabb"), "y": [1, 5, 2, 4.1]})
    parts = variance_components(runs, "y", "batch")
    assert (parts.between, kinds(parts)) == (0, ["range"])
