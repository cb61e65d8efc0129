"""Imports run one way: testbed -> files -> readers -> runs -> stats -> plots -> notebooks."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"

BASE = {"bundled", "errors", "files", "markup", "traffic", "vocabulary", "wording"}
# What each top-level module or package may import, besides itself.
MAY_IMPORT = {
    **dict.fromkeys(BASE, BASE),
    "testbed": BASE,
    "readers": BASE,
    "runs": BASE | {"readers"},
    "stats": BASE - {"bundled", "files"},
    "plots": BASE | {"stats"},
    "questions": BASE | {"readers", "runs", "stats", "plots"},
    "report": BASE | {"readers", "runs", "stats", "plots", "questions"},
    "cli": BASE | {"readers", "runs", "stats", "plots", "questions", "report", "testbed"},
    "__init__": {"errors", "readers", "runs", "stats"},
}
FILES_AND_FIGURES = {
    *("csv", "glob", "gzip", "io", "os", "pathlib", "shutil", "tempfile"),
    *("IPython", "PIL", "matplotlib", "seaborn"),
}


def modules():
    """Each module's source, by its dotted name. A package is `NAME.__init__`."""
    return {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts): path.read_text(encoding="utf-8")
        for path in sorted(SOURCE.glob("*/**/*.py"))
    }


class WithoutAnnotations(ast.NodeTransformer):
    def visit_If(self, node):
        if ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
        return self.generic_visit(node)


def imported_names(module, tree):
    """Every dotted name that a module imports, wherever in it the import stands."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                # A bare `import analysis` counts by the names that are then taken from it.
                yield from (n.name for n in names if n.name != "analysis" or n.asname)
            case ast.Attribute(value=ast.Name(id="analysis"), attr=name) if name[:2] != "__":
                yield f"analysis.{name}"
            case ast.ImportFrom(module=origin, names=names, level=level):
                origin = resolve_name("." * level + (origin or ""), module.rpartition(".")[0])
                yield from (f"{origin}.{n.name}" for n in names)
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=name)],
            ):
                yield name


def home(name, sources):
    """The project's module that holds a dotted name, or None for another package's."""
    while name:
        for module in (name, f"{name}.__init__"):
            if module in sources:
                return module
        name = name.rpartition(".")[0]
    return None


def violations(sources):
    found, graph = set(), {}
    for module, source in sources.items():
        layer = module.split(".")[1]
        if layer not in MAY_IMPORT:
            found.add(f"analysis.{layer} has no place in MAY_IMPORT")
            continue
        tree = ast.parse(source)
        names = set(imported_names(module, tree))
        # An import that only annotations need must keep to the layers, but makes no cycle.
        running = imported_names(module, WithoutAnnotations().visit(tree))
        graph[module] = {home(name, sources) for name in running} - {None, module}
        for target in {home(name, sources) for name in names} - {None}:
            if target.split(".")[1] not in MAY_IMPORT[layer] | {layer}:
                found.add(f"{module} may not import {target}")
        if layer == "stats":
            packages = {name.partition(".")[0] for name in names} & FILES_AND_FIGURES
            found.update(f"{module} may not import {package}" for package in packages)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        found.add("a cycle: " + " <- ".join(error.args[1]))
    return sorted(found)


def test_imports_run_one_way():
    sources = modules()
    assert violations(sources) == []
    assert {module.split(".")[1] for module in sources} == set(MAY_IMPORT)


@pytest.mark.parametrize(
    ("module", "source", "complaint"),
    [
        ("readers.a", "from analysis.runs import load_runs", "may not import analysis.runs"),
        ("readers.a", "from ..runs import load_runs", "may not import analysis.runs"),
        ("readers.a", "from analysis import load_runs", "may not import analysis.__init__"),
        ("readers.a", "import analysis\nanalysis.load_runs", "may not import analysis.__init__"),
        ("report.a", "def f():\n  import httpstudy.testbed", "may not import httpstudy.testbed"),
        ("report.a", "import_module('httpstudy.testbed')", "may not import httpstudy.testbed"),
        ("testbed.a", "from analysis import runs", "may not import analysis.runs"),
        ("stats.a", "from analysis import files", "may not import analysis.files"),
        ("stats.a", "import matplotlib.pyplot as plt", "may not import matplotlib"),
        ("stats.a", "if TYPE_CHECKING:\n  import analysis.runs", "may not import analysis.runs"),
        ("stats.a", "from pathlib import Path", "may not import pathlib"),
        ("runs.a", "def f():\n  from analysis.runs import b", "a cycle"),
        ("helpers", "", "analysis.helpers has no place"),
    ],
)
def test_a_wrong_import_is_found(module, source, complaint):
    empty = ("__init__", "files", "runs.__init__", "runs.a", "testbed.__init__")
    sources = {f"analysis.{name}": "" for name in empty}
    sources["analysis.runs.b"] = "from analysis.runs.a import f"
    assert violations(sources) == []
    (found,) = violations(sources | {f"analysis.{module}": source})
    assert complaint in found
