"""Imports run one way, as docs/architecture.md lists the folders, and never in a circle."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Each of the library's folders may import its top-level modules and the folders before it.
FOLDERS = [
    *["readers", "runs", "design", "stats", "checks", "plot", "estimators", "notebook"],
    *["claims", "topics", "controls"],
]
# Of the library's folders, a part may import only these.
ONLY = {"stats": {"design"}, "design": set(), "testbed": {"readers"}}


def imported(module, source):
    """Every dotted name that a module imports, also in a function or for its annotations alone."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{origin}.{name.name}" for name in node.names)


def home(name, sources):
    """The project's module that holds a dotted name, or None for another package's."""
    while name:
        for module in (name, f"{name}.__init__"):
            if module in sources:
                return module
        name = name.rpartition(".")[0]
    return None


def allowed(module, target):
    package, part = module.split(".")[:2]
    other_package, other = target.split(".")[:2]
    if other_package == "httpstudy":
        return package == "httpstudy"
    if other == part:
        return True
    if other == "__init__":  # the public names reach every folder
        return package == "httpstudy" and part != "testbed"
    if (part, other) == ("stats", "wording"):
        return False
    if other not in FOLDERS:
        return True
    if part in ONLY:
        return other in ONLY[part]
    if package == "httpstudy":
        return True
    return part in FOLDERS and FOLDERS.index(other) < FOLDERS.index(part)


def circle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return ["a circle: " + " <- ".join(error.args[1])]
    return []


def violations(sources):
    graph = {
        module: {home(name, sources) for name in imported(module, source)} - {None, module}
        for module, source in sources.items()
    }
    found = [f"{a} imports {b}" for a in graph for b in sorted(graph[a]) if not allowed(a, b)]
    return found + circle(graph)


@pytest.fixture(scope="module")
def sources():
    return {
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts): path.read_text("utf-8")
        for path in ROOT.glob("src/*/**/*.py")
    }


def test_imports_run_one_way(sources):
    assert {name.split(".")[1] for name in sources if name.count(".") > 1} > set(FOLDERS)
    assert violations(sources) == []


def test_nothing_reads_what_pandas_may_drop(sources):
    """`attrs` is named twice, where it is set for users."""
    using = [
        module
        for module, source in sources.items()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and node.attr == "attrs"
    ]
    assert sorted(using) == ["analysis.notebook.opening", "analysis.runs.load"]


@pytest.mark.parametrize(
    ("module", "source", "complaint"),
    [
        ("analysis.readers.a", "from ..runs import b", "imports analysis.runs.b"),
        ("analysis.runs.a", "from analysis import load_runs", "imports analysis.__init__"),
        ("analysis.stats.a", "from analysis import wording", "imports analysis.wording"),
        ("analysis.doubts", "from analysis.runs import b", "imports analysis.runs.b"),
        ("analysis.notebook.a", "def f():\n  import httpstudy.cli", "imports httpstudy.cli"),
        ("analysis.runs.a", "if TYPE_CHECKING:\n  from analysis.runs import b", "a circle"),
    ],
)
def test_a_wrong_import_is_found(module, source, complaint):
    sources = dict.fromkeys(["analysis.__init__", "analysis.wording", "httpstudy.cli"], "")
    sources |= {"analysis.runs.a": "", "analysis.runs.b": "from analysis.runs.a import f"}
    (found,) = violations(sources | {module: source})
    assert complaint in found
