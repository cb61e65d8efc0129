"""What the gate makes of its sides, its plan and its folder, before it measures."""

import shlex

import pytest

from analysis import DataError
from httpstudy.cli import main
from httpstudy.gate.repository import Repository
from repositories import commit, git

PLAN = """
scheme = "http"
protocol = "h1.1"
mode = "reuse"
connections = 2
server = "api"
servers.api.command = ["true", "{build}"]
requests.read.path = "/items?key=HIDDEN-1"
requests.write = { path = "/items", body = "x" }
scenarios.api = { build = ["old", "new"], request = ["read", "write"] }
"""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("build=old build=nwe", "has no build nwe, only"),
        ("old new", "has no revision old"),
        ("main HEAD", "must name {checkout}"),
        ("main build=new", "two git revisions, or two levels"),
        ("'' HEAD", "is empty"),
        ("build= build=new", "as in build=old"),
        ("build=old build=new,old", "has no build new,old, only"),
        ("build=old build=OLD", "two levels of the same factor"),
        ("build=old request=read", "two levels of the same factor"),
        ("build=old build=new --metric cpu_per_request", "cpu_s_per_request"),
        ("build=old build=new --tolerance 5% --tolerance 9%", "need --metric"),
        ("build=old build=new --max-time 180", "with its unit"),
        ("build=old build=new --max-time 0.5s", "raise --max-time"),
    ],
)
def test_unusable_input_is_refused_and_leaves_no_old_verdict(tmp_path, options, message, capsys):
    commit(tmp_path, {"plan.toml": PLAN})
    out = tmp_path / "gate"
    out.mkdir()
    (out / "verdict.md").write_text("**No regression:**")
    assert (
        main(["gate", str(tmp_path / "plan.toml"), "--out", str(out), *shlex.split(options)]) == 2
    )
    assert message in capsys.readouterr().err
    assert (out / "verdict.md").read_text().startswith("**No verdict:**")
    assert not (out / "runs.csv").exists()


@pytest.mark.parametrize("name", ["notes.txt", "provenance.json"])
def test_a_folder_that_is_not_a_gates_is_left_alone(tmp_path, name, capsys):
    (tmp_path / name).write_text('{"seed": 1}')
    assert main(["gate", "quick", "protocol=h2", "protocol=h3", "--out", str(tmp_path)]) == 2
    assert "holds other files" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_routes_are_named_without_secrets_and_one_without_a_partner_is_new(plan_from):
    from httpstudy.gate.pairs import match

    plan = plan_from(PLAN + 'scenarios.fresh = { build = "new", request = "write" }')
    pairings, new = match(plan, [{"build": "old"}, {"build": "new"}], [], turns=False)
    assert [pairing.name for pairing in pairings] == ["GET /items?key=MASKED", "POST /items, api"]
    assert new == ["POST /items, fresh"]
    with pytest.raises(DataError, match="0 partners"):
        match(plan, [{"build": "new"}, {"build": "old"}], [], turns=False)


def test_checkout_is_the_working_tree_unless_the_plan_gives_it_levels(plan_from, tmp_path):
    def commands(text):
        plan = plan_from(text)
        return {plan.server_of(each).known_items()[2] for each in plan.conditions}

    text = PLAN.replace('"{build}"]', '"{build}", "{checkout}"]')
    assert commands(text) == {str(tmp_path)}
    assert commands('checkout = ["a", "b"]' + text) == {"a", "b"}


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    commit(folder, {"a": "1"})
    git(folder, "tag", "--no-sign", "v1")
    commit(folder, {"a": "2"})
    git(folder, "switch", "--quiet", "--create", "change")
    commit(folder, {"a": "3"})
    return folder


@pytest.mark.parametrize("revision", ["main", "origin/main", "main~1", "HEAD^", "v1"])
def test_a_shallow_clone_is_told_what_to_fetch(origin, tmp_path, revision):
    git(tmp_path, "clone", "--quiet", "--depth=1", origin.as_uri(), "clone")
    clone = Repository.around(tmp_path / "clone")
    with pytest.raises(DataError, match="shallow clone lacks") as raised:
        clone.commit_of(revision)
    _git, *advice = shlex.split(raised.value.cause.partition("fetch it with: ")[2])
    git(clone.top, *advice)
    name = revision.removeprefix("origin/")
    assert clone.commit_of(revision) == git(origin, "rev-parse", name)
    clone.check_out(clone.commit_of(revision), tmp_path / "out")
    assert (tmp_path / "out/a").read_text() == git(origin, "show", f"{name}:a")


def test_a_checkout_has_its_submodules_and_changes_nothing(origin, tmp_path, monkeypatch):
    commit(tmp_path / "library", {"b": "old"})
    git(origin, "submodule", "--quiet", "add", tmp_path / "library", "library")
    wanted = commit(origin, {})
    commit(origin / "library", {"b": "new"})
    (origin / "a").write_text("not committed")

    def files():
        return {path: path.read_bytes() for path in origin.rglob("*") if path.is_file()}

    before = files()
    monkeypatch.setenv("GIT_DIR", str(origin / ".git"))  # as in a hook
    repository = Repository.around(origin)
    assert repository.has_uncommitted_changes()
    repository.check_out(wanted, tmp_path / "out")
    assert [(tmp_path / "out" / name).read_text() for name in ("a", "library/b")] == ["3", "old"]
    assert files() == before
