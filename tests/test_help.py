"""Shift-Tab on any public name tells what it takes and gives, and its example runs."""

import doctest
import inspect
import re
import sys

import pytest

import analysis
import analysis.topics
from analysis.controls import controls
from analysis.notebook.study import Study
from notebook_run import NOTEBOOKS

REFERENCE = (NOTEBOOKS.parent / "docs/reference.md").read_text("utf-8")
TOPICS = re.findall(r"`(\w+)`", REFERENCE.split("how it calls them:")[1].split("`explore`")[0])
PUBLIC = {
    **{name: getattr(analysis, name) for name in analysis.__all__},
    **{name: getattr(analysis.topics, name) for name in TOPICS},
    **{f"study.{name}": getattr(Study, name) for name in ("answer", "show", "raw_file")},
    "controls": controls,
}
ESTIMATORS = [
    *["anova", "combine_studies", "compare", "difference", "find_crossover", "fit_cost"],
    *["fit_growth", "fit_saturation", "fit_slope", "variance_components"],
]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_explains_each_parameter_and_its_result(name):
    thing = PUBLIC[name]
    text = inspect.getdoc(thing)
    explained = " ".join(re.findall(r"(?m)^\S.*", text.partition("Parameters\n---")[2]))
    signature = inspect.signature(thing)
    parameters = set(signature.parameters) - {"self", "_"}
    assert parameters - set(re.findall(r"\w+", explained)) == set()
    if not inspect.isclass(thing) and signature.return_annotation is not None:
        assert re.search(r"(Returns|Yields)\n---", text)


@pytest.mark.parametrize(
    "name", sorted({*ESTIMATORS, *(n for n in PUBLIC if ">>>" in PUBLIC[n].__doc__)})
)
def test_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = PUBLIC[name]
    names = vars(sys.modules[thing.__module__]).copy()
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0
