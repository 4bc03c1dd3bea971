"""`help()` on any public name describes its parameters, and shows an example that gives the output that it shows."""

import dataclasses
import doctest
import inspect
import re

import pytest
from samples import ESTIMATORS

import whytree
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.importance import Importance, StandIns
from whytree.explain.rules import Rule, Rules
from whytree.explain.segments import Segment
from whytree.explain.similar import SimilarCase, SimilarCases
from whytree.explain.summary import Summary
from whytree.explain.what_if import Change, Changes
from whytree.report.report_file import ReportFile
from whytree.teach.steps import Steps
from whytree.teach.worked import Branch, Candidate, Step
from whytree.workflow.evaluating import Evaluation

RESULTS = [
    *(Explanation, Reason, Caution, Change, Changes, SimilarCase, SimilarCases, Importance, StandIns),
    *(Rules, Rule, Segment, Summary, Steps, Step, Candidate, Branch, ReportFile, Evaluation),
]


def members_of(kind):
    """By qualified name, the public methods and properties that whytree wrote for a class."""
    found = {}
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = member.fget if isinstance(member, property) else member
        if not name.startswith("_") and inspect.isfunction(function) and function.__module__.startswith("whytree"):
            found[function.__qualname__] = function
    return found


def described_in(docstring):
    """The names that start a line of the form `name: description` or `name, other: description`."""
    starts = re.findall(r"^(\w+(?:, \w+)*): \S", inspect.cleandoc(docstring), re.MULTILINE)
    return {name for start in starts for name in start.split(", ")}


def parameters_of(public):
    if inspect.isclass(public) and issubclass(public, Exception):
        return set()
    return set(inspect.signature(public).parameters) - {"self"}


METHODS = {name: member for kind in ESTIMATORS for name, member in members_of(kind).items()}
PUBLIC = {name: getattr(whytree, name) for name in whytree.__all__}
PUBLIC |= {name: member for name, member in METHODS.items() if not name.endswith("_")}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_describes_exactly_its_parameters(name):
    docstring = PUBLIC[name].__doc__
    described = {each for each in described_in(docstring) if not each.endswith("_")}  # those are fitted attributes
    assert described == parameters_of(PUBLIC[name])


@pytest.mark.filterwarnings("error")  # a reader who pastes an example should see only what it shows
@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_runs_by_itself(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    assert any(name.rpartition(".")[2] in example.source for example in test.examples)
    report = []
    assert not doctest.DocTestRunner().run(test, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_describes_its_fitted_attributes(kind):
    options = {"oob_score": True} if "Forest" in kind.__name__ else {}
    model = kind(**options).fit({"age": list(range(120))}, [0] * 50 + [1, 0] * 10 + [1] * 50)
    properties = [name.rpartition(".")[2] for name in members_of(kind)]
    fitted = {name for name in [*vars(model), *properties] if re.fullmatch(r"[a-z]\w*_", name)}
    assert "n_features_in_" in fitted
    assert fitted - described_in(kind.__doc__) == set()


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_says_what_it_holds(kind):
    fields = getattr(kind, "_fields", ())
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]
    docstring = kind.__doc__ + (Rule.__doc__ if kind is Segment else "")
    assert set(fields) - described_in(docstring) == set()
    for name, method in members_of(kind).items():
        assert method.__doc__, name
        assert described_in(method.__doc__) == parameters_of(method), name
