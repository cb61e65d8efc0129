"""Imports run one way: readers -> runs and stats -> what notebooks call -> the command."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

BASE = {"bundled", "errors", "files", "markup", "traffic", "vocabulary", "wording"}
# What the lower parts may import besides themselves. The package's `__init__` is in none of these.
LOWER = {
    **dict.fromkeys([*BASE, "readers"], BASE),
    **dict.fromkeys(["runs", "testbed"], BASE | {"readers"}),
    "stats": BASE - {"bundled", "files"} | {"axes"},
}


def imported(module, source):
    """Every dotted name that a module imports, except for its annotations alone."""
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{origin}.{name.name}" for name in node.names)


def home(name, sources):
    """The project's module that holds a dotted name, or None for another package's."""
    found = [module for module in (name, f"{name}.__init__") if module in sources]
    return found[0] if found else home(name.rpartition(".")[0], sources) if name else None


def allowed(module, target):
    (package, part), (other_package, other) = (name.split(".")[:2] for name in (module, target))
    if (package, other_package) == ("analysis", "httpstudy"):
        return False
    return other == part or (other != "questions" and other in LOWER.get(part, [other]))


def violations(sources):
    graph = {
        module: {home(name, sources) for name in imported(module, source)} - {None, module}
        for module, source in sources.items()
    }
    found = [f"{a} imports {b}" for a in graph for b in sorted(graph[a]) if not allowed(a, b)]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        found.append("a cycle: " + " <- ".join(error.args[1]))
    return found


def test_imports_run_one_way():
    sources = {
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts): path.read_text("utf-8")
        for path in ROOT.glob("src/*/**/*.py")
    }
    assert set(LOWER) < {module.split(".")[1] for module in sources}
    assert violations(sources) == []


def test_no_notebook_uses_the_first_releases_classes():
    texts = {path.name: path.read_text("utf-8") for path in ROOT.glob("notebooks/*.ipynb")}
    assert texts
    for spelling in ("analysis.questions", "import questions"):
        assert [name for name, text in texts.items() if spelling in text] == []


@pytest.mark.parametrize(
    ("module", "source", "complaint"),
    [
        ("analysis.readers.a", "from ..runs import b", "imports analysis.runs.b"),
        ("analysis.runs.a", "from analysis import load_runs", "imports analysis.__init__"),
        ("analysis.study", "def f():\n  import httpstudy.cli", "imports httpstudy.cli"),
        ("httpstudy.cli", "from analysis import questions", "imports analysis.questions"),
        ("analysis.runs.a", "def f():\n  from analysis.runs import b", "a cycle"),
    ],
)
def test_a_wrong_import_is_found(module, source, complaint):
    sources = dict.fromkeys(["analysis.__init__", "analysis.questions", "httpstudy.cli"], "")
    sources |= {"analysis.runs.a": "", "analysis.runs.b": "from analysis.runs.a import f"}
    (found,) = violations(sources | {module: source})
    assert complaint in found
