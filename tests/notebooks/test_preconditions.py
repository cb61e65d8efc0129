"""Which runs may decide a claim: those that meet its precondition, in the study that it names."""

import pandas as pd
import pytest

import simulated
from analysis import DataError, beside_paper, open_study
from analysis.claims.claim import Claim
from analysis.claims.published import read_claims
from analysis.notebook.study import Study
from analysis.topics import claims_table, score_claims
from analysis.topics.claims import claimable

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
BUSY = {"precondition": "the server is busy", "check": "cpu_cores/server_cores=0.9.."}
RATIO = {"kind": "ratio", "metric": "requests_per_s", "top": "protocol=h3", "bottom": "protocol=h2"}


def table_of(runs, claims):
    return claims_table(score_claims(runs, claims), Study(runs)).set_index("id")


def scored(runs, **fields):
    claim = Claim("a-2000", "id", "1", "A claim.", **{"expect": "above"} | RATIO | BUSY | fields)
    return table_of(claimable(Study(runs)), [claim]).iloc[0]


def named(*ids):
    return [claim for claim in read_claims() if claim.id.startswith(ids)]


@pytest.fixture
def runs(rng):
    return simulated.sweep(rng, file_size_kb=[16]).assign(cpu_cores=2.0, server_cores=2)


@pytest.mark.parametrize(
    ("idle", "used", "verdict", "reason"),
    [
        (0, 10, "same direction only", "Its direction carries over"),
        (2, 10, "same direction only", "Its direction carries over"),
        (3, 0, "not tested", "It requires that the server is busy, which fails in 3 of these 10"),
    ],
)
def test_most_runs_of_each_side_must_meet_it_and_none_is_dropped_alone(
    runs, idle, used, verdict, reason
):
    runs.loc[(runs["protocol"] == "h2") & (runs["repetition"] <= idle), "cpu_cores"] = 1.0
    row = scored(runs)
    assert (row["runs"], row["verdict"]) == (used, verdict)
    assert row["reason"].startswith(reason)


def test_a_check_may_concern_the_top_side_alone(runs):
    check = f"top:{BUSY['check']}"
    for idle, used in (("h2", 10), ("h3", 0)):
        busy = runs.assign(cpu_cores=2.0 * (runs["protocol"] != idle))
        assert scored(busy, check=check)["runs"] == used


def test_what_is_not_recorded_is_assumed_aloud_and_what_cannot_be_checked_is_not_tested(runs):
    assert "assumed" not in scored(runs)["reason"]
    row = scored(runs.drop(columns="cpu_cores"))
    assert row["runs"] == 10 and "It is assumed" in row["reason"]
    row = scored(runs, check="")
    assert row["verdict"] == "not tested" and "the server is busy" in row["reason"]


def test_a_sweep_loses_the_levels_that_fail_on_either_side(rng):
    runs = simulated.sweep(rng, noise=0.01).assign(server_cores=1)
    sweep = {"kind": "crossover", "x": "file_size_kb", "published": "350"}
    for idle_up_to, used in ((32, 60), (1024, 0)):
        busy = (runs["protocol"] == "h2") | (runs["file_size_kb"] > idle_up_to)
        assert scored(runs.assign(cpu_cores=1.0 * busy), **sweep)["runs"] == used


def test_no_other_group_decides_in_place_of_the_preferred_one(runs):
    both = pd.concat([runs.assign(server="a"), runs.assign(server="b", cpu_cores=0.1)])
    row = scored(both.reset_index(drop=True), prefer="server=b")
    assert (row["verdict"], row["other_groups"]) == ("not tested", "a: same direction only")
    assert row["changes_with_group"]
    assert not scored(both.reset_index(drop=True), prefer="server=a")["changes_with_group"]


def test_a_notebooks_table_says_why_a_claim_is_not_tested(rng):
    runs = simulated.sweep(rng).assign(client_limited=True)
    (reason,) = beside_paper(runs, "kutter-2022", "crossover")["not tested because"]
    assert "the client is not the limit" in reason


def test_every_claim_with_an_estimate_has_a_precondition_and_an_estimate_of_its_own():
    claims = pd.DataFrame(map(vars, read_claims())).query("kind != ''")
    assert (claims["precondition"] != "").all()
    claims["metric"] = claims["metric"].str.removesuffix("*1000")
    assert not claims.duplicated(["study", "metric", "x", "where", "top", "bottom"]).any()


def test_the_thesis_is_scored_on_its_own_server_as_it_ran_it(rng, tmp_path):
    sweep = simulated.sweep(
        rng,
        3,
        0.01,
        file_size_kb=[5, 100, 1000],
        certificate=["ecdsa", "builtin"],
        gso=["true", "false"],
    )
    sweep.loc[
        (sweep["protocol"] == "h3")
        & ((sweep["certificate"] == "ecdsa") | (sweep["gso"] == "true")),
        "requests_per_s",
    ] *= 100
    kept = simulated.loaded(rng, 3, protocol=["h2", "h3"], connections=[1, 64])
    rest = pd.concat(
        [kept.assign(scenario="requests"), simulated.idle(rng, 3).assign(scenario="idle_threads")]
    )
    own = pd.concat(
        [sweep.assign(scenario="file_size"), rest.assign(certificate="builtin", gso="false")]
    )
    own.assign(server="proxygen").to_csv(tmp_path / "own.csv", index=False)
    other = pd.concat(
        [
            kept.replace({"connections": {64: 128}}).assign(scenario="requests"),
            simulated.idle(rng, 3).assign(scenario="keep_alive"),
        ]
    )
    runs = pd.concat(
        [
            other.assign(server="nginx", Study="thesis"),
            claimable(open_study(tmp_path / "own.csv")).assign(Study="proxygen"),
        ],
        ignore_index=True,
    )
    table = table_of(runs, named("rate-100kb", "lead-", "reuse-rate-limit", "idle-memory-h2"))
    assert list(table["study"]) == ["thesis", "proxygen", "proxygen", "proxygen"]
    assert table.loc["rate-100kb", "estimate"] == pytest.approx(1.56 / 0.76, rel=0.05)
    assert "certificate=ecdsa" in table.loc["lead-from-handshake", "where"]
    assert "gso=true" not in table.loc["lead-from-handshake", "where"]
    assert table.loc["reuse-rate-limit", "other_groups"].startswith("nginx: ")


def test_openlitespeed_is_set_against_each_server_on_the_page(rng):
    factors = {"server": ["caddy", "nginx", "openlitespeed"], "protocol": ["h1.1", "h3"]}
    runs = simulated.design(rng, 3, **factors, link_rtt_ms=[2, 70, 250], file_size_kb=[None, 1000])
    slow = (runs["server"] == "openlitespeed") & runs["file_size_kb"].isna()
    runs["last_byte_s"] = (1 + slow) * simulated.scatter(rng, runs, 0.01)
    table = table_of(runs, named("openlitespeed"))
    unshaped = table.index.str.contains("unshaped")
    assert list(table["verdict"][unshaped]) == ["contradicted"] * 4
    assert list(table["verdict"][~unshaped]) == ["same direction only"] * 8
    on_loopback = table_of(runs.replace({"link_rtt_ms": {2: 0}}), named("openlitespeed-unshaped"))
    assert set(on_loopback["verdict"]) == {"not tested"}


@pytest.mark.parametrize(("client_cores", "verdict"), [(0.3, "about equal"), (0.7, "not tested")])
def test_a_single_client_must_leave_most_of_the_work_to_the_server(rng, client_cores, verdict):
    runs = simulated.design(rng, 5, scenario=["requests"], protocol=["h2", "h3"], connections=[1])
    runs = runs.assign(server_cores=1, cpu_cores=0.7, client_cpu_cores=client_cores)
    runs["requests_per_s"] = 2500 * simulated.scatter(rng, runs, 0.01)
    assert table_of(runs, named("reuse-rate-1"))["verdict"].item() == verdict


@pytest.mark.parametrize(("pacing", "used"), [("on", 12), ("off", 0)])
def test_tuned_tcp_must_pace(rng, pacing, used):
    runs = simulated.design(rng, 2, setup=["stock", "tuned"], site=["a", "b", "c"], network=["lte"])
    tuned = runs["setup"] == "tuned"
    runs = runs.assign(protocol="h2", initial_window=10 + 22 * tuned)
    runs["pacing"] = tuned.map({True: pacing, False: "off"})
    runs["speed_index_s"] = simulated.scatter(rng, runs, 0.01)
    assert table_of(claimable(Study(runs)), named("lte-tuned-stock"))["runs"].item() == used


@pytest.mark.parametrize(
    ("cells", "message"),
    [(",a=1", "precondition must be filled in"), ("busy,a**2=1", "'a..2' is not made of numbers")],
)
def test_a_bad_check_is_named(tmp_path, cells, message):
    (tmp_path / "new-1999").mkdir()
    header = "id,section,claim,published,kind,study,metric,precondition,check"
    (tmp_path / "new-1999" / "claims.csv").write_text(f"{header}\na,1,Text,2,mean,s,y,{cells}\n")
    with pytest.raises(DataError, match=f"claims.csv:2: {message}"):
        read_claims(tmp_path)
