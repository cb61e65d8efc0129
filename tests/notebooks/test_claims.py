"""The scorecard: each kind of estimate, the bundled studies, and a user's own runs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simulated
from analysis import DataError, bundled, load_runs
from analysis.checks.notes import notes_of
from analysis.claims.claim import Claim
from analysis.claims.filters import matching
from analysis.claims.published import PUBLISHED, read_claims, read_conflicts
from analysis.notebook.study import Study
from analysis.topics import claim_runs, claimed_runs, claims_table, score_claims
from analysis.topics.claims import claimable
from asking import ask
from doc_figures import VERDICTS
from notebook_run import outputs

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
BOUNDED = ["estimate", "low", "high"]
SIDES = {"top": "protocol=h3", "bottom": "protocol=h2"}


def table_of(runs, claims=None):
    study = Study(runs)
    return claims_table(score_claims(claimable(study), claims), study)


def scored(runs, **claim):
    claim = Claim("a-2000", "id", "1", "A claim.", **{"expect": "above"} | claim)
    return table_of(runs, [claim]).iloc[0]


def of_thesis(*ids):
    return [claim for claim in read_claims() if claim.paper == "kutter-2022" and claim.id in ids]


def thesis_table(runs, *ids):
    return table_of(runs, of_thesis(*ids)).set_index("id")


def with_t(values):
    return [np.mean(values), *stats.ttest_1samp(values, 0).confidence_interval()]


def answers(name):
    return pd.read_csv(outputs(name) / f"{name}.csv")


@pytest.fixture(scope="module")
def card():
    return answers("claims")


@pytest.fixture
def runs(rng):
    table = simulated.design(rng, 4, protocol=["h2", "h3"], site=["a", "b", "c"])
    return table.assign(
        wire_up_bytes=rng.uniform(1, 2, len(table)), server_cpu_s=rng.uniform(3, 4, len(table))
    )


def test_a_ratio_of_a_quotient_is_paired_by_repetition(runs):
    row = scored(runs, kind="ratio", metric="wire_up_bytes/server_cpu_s", where="site=b", **SIDES)
    rows = runs.query("site == 'b'").set_index(["protocol", "repetition"]).sort_index()
    logs = np.log(rows["wire_up_bytes"] / rows["server_cpu_s"])
    assert list(row[BOUNDED]) == pytest.approx(np.exp(with_t(logs["h3"] - logs["h2"])))
    assert row["runs"] == 8


def test_a_mean_of_a_sum(runs):
    row = scored(runs, kind="mean", metric="wire_up_bytes+server_cpu_s", where="site=a protocol=h2")
    rows = runs.query("site == 'a' and protocol == 'h2'")
    assert list(row[BOUNDED]) == pytest.approx(with_t(rows["wire_up_bytes"] + rows["server_cpu_s"]))


@pytest.mark.parametrize("kind", ["gain", "difference", "round_trips"])
def test_kinds_over_sites(runs, kind):
    row = scored(runs.assign(link_rtt_ms=500), kind=kind, metric="server_cpu_s", **SIDES)
    means = runs.pivot_table("server_cpu_s", "site", "protocol")
    gap = means["h3"] - means["h2"]
    geometric = runs.pivot_table("server_cpu_s", "site", "protocol", stats.gmean)
    gain = geometric["h3"] / geometric["h2"] - 1
    by_site = {"gain": gain, "difference": gap, "round_trips": gap / 0.5 + 1}
    assert list(row[BOUNDED]) == pytest.approx(with_t(by_site[kind]))


def test_a_slope_and_a_ratio_of_slopes(rng):
    runs = simulated.idle(rng)
    line = {"metric": "memory_delta_kib", "x": "connections"}
    slopes = runs.groupby(["protocol", "repetition"])[[*line.values()]].apply(
        lambda rows: np.polyfit(rows["connections"], rows["memory_delta_kib"], 1)[0]
    )
    row = scored(runs, kind="slope", where="protocol=h2", **line)
    assert list(row[BOUNDED]) == pytest.approx(with_t(slopes["h2"]))
    row = scored(runs, kind="slope_ratio", **line, **SIDES)
    assert row["estimate"] == pytest.approx(slopes["h3"].mean() / slopes["h2"].mean())
    for bound in row[["low", "high"]]:  # Fieller's bounds are where the paired test just rejects
        assert stats.ttest_rel(slopes["h3"], bound * slopes["h2"]).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("wanted", "kept"),
    [
        *[("8", [8]), ("1|128", [1, 128]), ("8..", [8, 128]), ("..8", [1, 8]), ("~100", [128])],
        *[("~50", []), ("min", [1]), ("max", [128]), ("none", [0])],
    ],
)
def test_filters(wanted, kept):
    runs = pd.DataFrame({"connections": [1, 8, 128, None]})
    assert list(runs[matching(runs, "connections", wanted)]["connections"].fillna(0)) == kept


def test_a_table_without_scenarios_is_scored_and_its_data_decide(rng):
    runs = pd.concat([simulated.sweep(rng, noise=0.01, connections=[32]), simulated.idle(rng)])
    planted = ["crossover", "idle-memory-ratio", "idle-memory-h3", "fds-h2", "fds-h3"]
    table = thesis_table(runs, *planted, "rate-1000kb", "reuse-rate-1")
    assert list(table.loc[planted, "verdict"]) == ["within a factor of two"] * 4 + ["about equal"]
    assert table.loc["crossover", "estimate"] == pytest.approx(simulated.CROSSOVER_KB, rel=0.05)
    assert table.loc["rate-1000kb", "where"] == "file_size_kb=1024"
    assert "no run has scenario=requests" in table.loc["reuse-rate-1", "reason"]
    assert set(table["departure"]) == {""}

    turned = ["idle-memory-ratio", "rate-100kb", "rate-1000kb", "fds-h2", "fds-h3", "crossover"]
    other_protocol = runs["protocol"].map({"h2": "h3", "h3": "h2"})
    swapped = thesis_table(runs.assign(protocol=other_protocol), *turned)
    assert set(swapped.loc[turned, "verdict"]) == {"contradicted"}
    assert "the other way round" in swapped.loc["crossover", "reason"]


def test_reuse_is_told_from_reconnecting_by_the_rates(rng):
    runs = simulated.loaded(rng, protocol=["h2", "h3"])
    for share, tested in ((1, "reconnect-rate-1"), (0.01, "reuse-rate-1")):
        connecting = runs.assign(connections_per_s=share * runs["requests_per_s"])
        both = thesis_table(connecting, "reconnect-rate-1", "reuse-rate-1")
        assert len(both) == 2
        assert list(both.index[both["runs"] > 0]) == [tested]


@pytest.mark.parametrize("factor", ["server", "allocator"])
def test_groups_are_not_pooled_and_the_result_does_not_choose_among_them(rng, factor):
    runs = simulated.idle(rng, **{factor: ["a", "b"]})
    runs.loc[runs[factor] == "a", "memory_delta_kib"] *= 10
    row = thesis_table(runs, "idle-memory-h2").iloc[0]
    assert (row["verdict"], row["runs"]) == ("contradicted", 25)
    assert row["estimate"] == pytest.approx(220, rel=0.05)
    assert row["other_groups"].endswith("b: within a factor of two") and row["changes_with_group"]


@pytest.mark.parametrize(
    ("sizes", "leader", "verdict"),
    [
        *[([16, 128, 2048], leader, "contradicted") for leader in ("h2", "h3")],
        ([16, 64, 256], "h3", "inconclusive"),  # it may yet come within the band of 175 to 700
        ([256, 512, 2048], "h2", "inconclusive"),
    ],
)
def test_a_crossover_fails_where_it_is_ruled_out(rng, sizes, leader, verdict):
    costs = {"h2": (2, 0.002), "h3": (2, 0.002), leader: (1, 0.001)}
    runs = simulated.sweep(rng, noise=0.01, costs=costs, file_size_kb=sizes)
    row = scored(
        runs, kind="crossover", published="350", metric="requests_per_s", x="file_size_kb", **SIDES
    )
    assert row["verdict"] == verdict and row[BOUNDED].isna().all()


def test_one_repetition_is_inconclusive(rng):
    table = ask("claims", simulated.sweep(rng, 1), whole=True).table
    assert set(table["verdict"]) == {"inconclusive", "not tested"}
    assert len(table) == len(read_claims())
    assert not table["published"].str.startswith("'").any()


def test_published_numbers_are_never_scored():
    table = ask("claims", "bundled:published/kutter-2022").table.set_index("id")
    assert set(table["verdict"]) == {"not tested"}
    assert "these numbers are published" in table.loc["crossover", "reason"]


@pytest.mark.acceptance
def test_the_bundled_scorecard_has_a_row_per_claim(card):
    table = card.fillna({"reason": "", "departure": ""})
    assert len(table) == sum(len(pd.read_csv(path)) for path in PUBLISHED.glob("*/claims.csv"))
    assert set(table["verdict"]) <= set(VERDICTS)
    tested = table[table["verdict"] != "not tested"]
    assert len(tested) >= 0.5 * len(table)
    assert (tested["run_ids"].str.split().map(len) == tested["runs"]).all()
    assert (tested[["reason", "departure", "precondition"]].fillna("") != "").all(axis=None)
    total = pd.read_csv(outputs("claims") / "claims-summary.csv", index_col=0).loc["All"]
    assert total["All"] == total.reindex(VERDICTS).sum() == len(table)
    others = pd.read_csv(outputs("claims") / "claims-others.csv")
    assert total["changes with the group"] == others["claim"].nunique()


@pytest.mark.acceptance
def test_a_row_leads_to_its_runs(card):
    row = card.set_index("id").loc["rate-100kb"]
    runs = load_runs(bundled.study(row["study"]) / "reduced.csv").set_index("run")
    means = runs.loc[row["run_ids"].split()].groupby("protocol")[row["metric"]].agg(stats.gmean)
    assert row["estimate"] == pytest.approx(means["h3"] / means["h2"])


@pytest.mark.acceptance
def test_it_agrees_with_the_other_notebooks(card):
    ours = card.set_index("id")
    server = {"thesis": "nginx", "proxygen": "proxygen"}[ours.loc["idle-memory-ratio", "study"]]
    theirs = {
        "idle-memory-ratio": answers("memory").query(
            f"server == '{server}' and quantity == 'ratio'"
        ),
        "lte-quic-stock": answers("stacks").query(
            "network == 'wolsing-lte' and setup == 'QUIC' and against == 'stock TCP'"
        ),
        "time-h3-h1.1-loss10": pd.read_csv(outputs("loss", "loss-between") / "loss.csv").query(
            "loads == 'all loads' and network == 'krah-loss-10' "
            "and protocol == 'h3' and against == 'h1.1'"
        ),
    }
    crossings = answers("crossover").query(f"server == '{server}'")["estimate"]
    assert pytest.approx(ours.loc["crossover", "estimate"], rel=0.02) in list(crossings)
    for name, rows in theirs.items():
        assert list(ours.loc[name, BOUNDED]) == pytest.approx(list(rows[BOUNDED].iloc[0]))


def test_one_study_scores_only_its_own_runs():
    _, runs = claim_runs(bundled.table("thesis"), select="server=caddy")
    tested = score_claims(runs).query("runs > 0")
    assert set(runs["server"]) == {"caddy"}
    assert set(tested["paper"]) == {"kutter-2022"}
    assert set(" ".join(tested["run_ids"]).split()) <= set(runs["run"])


def test_a_dataframe_is_scored_with_the_roles_that_it_is_given(rng):
    table = simulated.idle(rng, 3, rack=["a", "b"])
    runs_of_groups = {}
    for roles in ("", "rack=fact"):
        _, runs = claim_runs(table, roles=roles)
        runs_of_groups[roles] = list(score_claims(runs, of_thesis("idle-memory-h2"))["runs"])
    assert runs_of_groups == {"": [15, 15], "rack=fact": [30]}


@pytest.mark.parametrize("given", [{"select": "server=nginx"}, {"roles": "gso=fact"}])
def test_what_concerns_one_study_is_not_ignored_for_all(given):
    with pytest.raises(DataError, match="needs one study"):
        claim_runs(**given)


def test_runs_that_fit_no_claim_are_refused_with_a_reason(rng):
    idle = simulated.idle(rng, 2)
    assert claimed_runs(idle) is idle
    refused = claimed_runs(idle[["protocol", "repetition"]].assign(retries=range(len(idle))))
    assert refused.empty
    assert [note.kind for note in notes_of(refused)] == ["lacking"]


def test_a_claim_is_not_scored_on_a_study_that_it_does_not_name(rng):
    runs = simulated.idle(rng, 2).assign(scenario="keep_alive", Study="another")
    (row,) = score_claims(runs, of_thesis("idle-memory-h2")).itertuples()
    assert (row.verdict, row.runs) == ("not tested", 0)


def test_the_thesiss_numbers_are_the_same_in_each_file():
    claims = {claim.id: claim for claim in read_claims() if claim.paper == "kutter-2022"}
    printed = pd.read_csv(PUBLISHED / "kutter-2022" / "runs.csv").select_dtypes("number")
    quotients = [c.published.split("/") for c in claims.values() if "/" in c.published]
    counts = {float(n) for pair in quotients for n in pair} - {90, 100, 12.5, 7.31}  # CPU in %
    assert len(counts) > 10
    assert counts <= set(printed.to_numpy().flat)


def test_a_conflict_is_computed_from_the_printed_numbers():
    row = read_conflicts().set_index("from").loc["107932/44560"]
    assert (row["implied"], row["apart, %"]) == pytest.approx((2.422, -49.22), abs=0.005)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,1,Text,2,median,s,y,", "kind must be one of"),
        ("b,1,Text,2,ratio,s,y,", "top and bottom must be filled in"),
        ("b,1,Text,,mean,s,y,", "it needs expect"),
        ("b,1,Text,2,mean,s,y,h3", "a filter looks like"),
        ("b,1,Text,2,mean,s,y,users=few..", "a filter looks like"),
        ("b,1,Text,2,mean,s,y,users=~0", "a filter looks like"),
        ("b,1,Text,2,mean,s,y,a='b", "a filter looks like"),
        ("a,1,Text,2,mean,s,y,", "the id a is used twice"),
    ],
)
def test_a_new_papers_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "new-1999").mkdir()
    header = "id,section,claim,published,kind,study,metric,where\na,1,Text,2,mean,s,y,"
    (tmp_path / "new-1999" / "claims.csv").write_text(f"{header}\n{row}\n")
    with pytest.raises(DataError, match=f"claims.csv:3: {message}"):
        read_claims(tmp_path)
