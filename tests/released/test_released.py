"""What users of the release have still works, and gives the same answers. See README.md."""

import argparse
import inspect
import json
import shlex
import tomllib
from functools import cache
from unittest import mock

import pandas as pd
import pytest

import analysis
import analysis.topics
from httpstudy import cli
from httpstudy.testbed.plan import load_plan
from httpstudy.testbed.schedule import schedule
from httpstudy.testbed.store import Store
from notebook_run import NOTEBOOKS, RELEASED, outputs, run, undrawn

NAMES = sorted(path.stem for path in RELEASED.glob("notebooks/*.txt"))
INTERFACE = tomllib.loads((RELEASED / "interface.toml").read_text("utf-8"))
FORMER_EXAMPLES = {"stacks": "stacks"}
FREE_TEXT = {"warnings", "reason", "observed", "next_step"}


def released_files(name):
    """Return the names of the files that a released notebook wrote."""
    lines = (RELEASED / "files.txt").read_text("utf-8").splitlines()
    by_notebook = dict(line.split(": ") for line in lines)
    return set(by_notebook[name].split())


def close_to(value):
    if isinstance(value, float):
        return pytest.approx(value, rel=1e-6, nan_ok=True)
    return value


def number_or_text(value):
    try:
        return float(value)
    except ValueError:
        return value


def read_table(path):
    return pd.read_csv(path, dtype=str).map(number_or_text)


def assert_same_table(path, released):
    """Columns go by name, and new ones do no harm. Free text may be reworded but not dropped."""
    got, want = read_table(path), read_table(released)
    assert set(want) - set(got) == set()
    assert len(got) == len(want)
    for column in want:
        if column in FREE_TEXT:
            assert got[column][want[column].notna()].notna().all(), f"a row lost its {column}"
        else:
            assert list(got[column]) == [close_to(value) for value in want[column]], column


def assert_same_outputs(folder, name):
    written = {path.name for path in folder.iterdir() if path.stat().st_size > 0}
    files = released_files(name)
    assert files - written == set()
    if f"{name}.csv" in files:
        assert_same_table(folder / f"{name}.csv", RELEASED / f"answers/{name}.csv")


@pytest.mark.acceptance
@pytest.mark.parametrize("name", NAMES)
def test_a_copy_of_a_released_notebook_gives_its_answers(name, tmp_path):
    with undrawn():
        notebook = run(f"released/{name}", out=tmp_path)
    assert not notebook.stopped
    assert_same_outputs(tmp_path, name)


@pytest.mark.acceptance
@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_gives_the_released_answers(name):
    assert_same_outputs(outputs(name, FORMER_EXAMPLES.get(name, "")), name)


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_keeps_its_parameters_and_their_defaults(name):
    then = vars(run(f"released/{name}", until="parameters"))
    now = vars(run(name, until="parameters"))
    parameters = then.keys() - {"__builtins__", "display", "shown", "tagged"}
    assert {key: now.get(key) for key in parameters} == {key: then[key] for key in parameters}


def test_a_stored_study_opens_whole(tmp_path):
    runs = analysis.load_runs(RELEASED / "study", cache=False)
    runs.to_csv(tmp_path / "runs.csv", index=False)
    assert_same_table(tmp_path / "runs.csv", RELEASED / "study.csv")
    assert not runs["warnings"].fillna("").any()


def test_a_stored_run_of_proc_format_4_has_its_groups_cpu_time_and_its_growth():
    run = analysis.load_runs(RELEASED / "proc-4", cache=False).iloc[0]
    assert run["server_cpu_s"] == pytest.approx(0.513839 - 0.265166)
    assert run["memory_growth_b_per_request"] == run["fds_growth_per_request"] == 0


def test_a_stored_study_can_be_resumed():
    store = Store(RELEASED / "study", load_plan(str(RELEASED / "study/plan.toml")))
    first = schedule(store.plan, store.seed)[0]
    assert store.rows[first.run].items() >= {
        (factor, str(level)) for factor, level in first.condition.factors.items()
    }


def read(thing, like):
    """The attributes of `thing` that `like` names, so that new ones do no harm."""
    if isinstance(like, dict) and not isinstance(thing, dict):
        return {name: read(getattr(thing, name), value) for name, value in like.items()}
    if isinstance(like, list):
        return [read(*pair) for pair in zip(thing, like, strict=True)]
    return thing


def test_a_stored_plan_means_the_same_runs_in_the_same_order():
    plan = load_plan(str(RELEASED / "plan.toml"))
    want = json.loads((RELEASED / "plan.json").read_text("utf-8"))
    order = [plan.conditions.index(slot.condition) for slot in schedule(plan, plan.seed)]
    assert order == want.pop("order")
    assert read(plan, want) == want


@pytest.mark.parametrize("name", INTERFACE["signatures"])
def test_a_signature_accepts_what_it_accepted(name):
    then = inspect.signature(eval(f"lambda {INTERFACE['signatures'][name]}: None")).parameters
    now = inspect.signature(getattr(analysis, name)).parameters
    for place, old in enumerate(then.values()):
        if old.kind in (old.VAR_POSITIONAL, old.VAR_KEYWORD):
            assert old.kind in [new.kind for new in now.values()], old
            continue
        new = list(now.values())[place] if old.kind != old.KEYWORD_ONLY else now[old.name]
        assert new.kind in (old.kind, new.POSITIONAL_OR_KEYWORD), old
        if old.kind != old.POSITIONAL_ONLY:
            assert new.name == old.name
        if old.default is not old.empty:
            assert new.default == old.default, old
    assert len(required(now)) <= len(required(then))


def required(parameters):
    """Return the parameters that a call must give."""
    return [
        each
        for each in parameters.values()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def test_the_notebooks_steps_keep_their_names():
    assert [name for name in INTERFACE["topics"] if not hasattr(analysis.topics, name)] == []


@cache
def selections():
    runs = analysis.load_runs(NOTEBOOKS.parent / "data/thesis/reduced.csv").query(
        "server == 'nginx'"
    )
    chosen = {name: runs.query(query) for name, query in INTERFACE["selections"].items()}
    folder = RELEASED / "study/runs/0001"
    crossovers = pd.read_csv(RELEASED / "answers/crossover.csv").query("verdict == 'crossover'")
    return chosen | {
        "raw": folder / "perf.txt",
        "pmap": folder / "pmap.txt",
        "log": folder / "client.csv.gz",
        "studies": crossovers[["estimate", "low", "high"]].dropna(),
    }


@pytest.mark.parametrize("call", INTERFACE["results"])
def test_a_result_keeps_its_fields_and_values(call):
    result = eval(f"analysis.{call}", {"analysis": analysis, **selections()})
    for expression, want in INTERFACE["results"][call].items():
        got = eval(f"result{expression}", {"result": result})
        if expression == ".warnings":
            assert {warning.kind for warning in got} == set(want)
        elif isinstance(want, list):  # the keys or columns
            assert set(want) <= set(got), expression
        else:
            assert got == close_to(want), expression


def test_an_error_keeps_its_fields(tmp_path):
    with pytest.raises(analysis.DataError) as raised:
        analysis.load_runs(tmp_path / "absent")
    error = raised.value
    assert str(error.path) == str(tmp_path / "absent") and error.line is None and error.cause


def parsed(line):
    """What the command makes of its arguments, without running."""
    parse, found = argparse.ArgumentParser.parse_args, {}

    def only_parse(*arguments):
        found.update(vars(parse(*arguments)))
        return argparse.Namespace(run=lambda _: 0)

    with mock.patch.object(argparse.ArgumentParser, "parse_args", only_parse):
        assert cli.main(shlex.split(line)) == 0
    return found


@pytest.mark.parametrize("line", INTERFACE["commands"])
def test_a_command_keeps_its_flags_and_their_defaults(line):
    command = INTERFACE["commands"][line]
    assert parsed(line) == parsed(f"{line} {command.get('defaults', '')}")
    for flags in command.get("flags", []):
        assert parsed(f"{line} {flags}") != parsed(line), flags


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_the_command_describes_itself(flag, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([flag])
    assert "httpstudy" in capsys.readouterr().out
