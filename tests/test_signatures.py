"""Options are declared once. These tests hold the typed interface to those declarations."""

import inspect
import re
from dataclasses import fields
from typing import get_args

import pytest

import aloof
from aloof import api, estimators
from aloof.engine.settings import ALGORITHMS, DEVICES
from aloof.methods import METHODS
from aloof.methods.series import TimeOptions
from aloof.model import choices
from aloof.model.distance import METRICS, OTHER_NAMES
from aloof.model.options import COMMON_OPTIONS
from aloof.model.top import TOP_OPTIONS
from aloof.runtime.options import declared_options
from aloof.stats.scaling import SCALINGS

DETECTORS = [kind for kind in vars(estimators).values() if hasattr(kind, "_method")]


def require_same(written, declared, place):
    missing = [f"{name}: {declared[name].type}" for name in declared if name not in written]
    assert not missing, f"Add to {place}: {missing}"
    stale = set(written) - set(declared)
    assert not stale, f"No longer declared, so remove from {place}: {stale}"


def test_the_functions_take_the_declared_options():
    require_same(
        api.DetectOptions.__annotations__,
        declared_options(*api.DETECT_OPTIONS),
        "DetectOptions in api.py (or TopOptions, if top_outliers takes it too)",
    )
    written = ["n", "n_neighbors", *api.TopOptions.__annotations__]
    require_same(written, declared_options(*TOP_OPTIONS), "TopOptions in api.py")


@pytest.mark.parametrize("kind", DETECTORS, ids=lambda kind: kind.__name__)
def test_an_estimator_takes_and_documents_the_declared_options(kind):
    declared = declared_options(METHODS[kind._method], *COMMON_OPTIONS)
    # An estimator scores each row on its own, so it takes no series.
    declared = {name: declared[name] for name in declared.keys() - declared_options(TimeOptions)}
    written = {field.name: field.default for field in fields(kind) if field.init}
    require_same(
        written, declared, f"the fields and docstring of {kind.__module__}.{kind.__name__}"
    )
    assert written == {name: field.default for name, field in declared.items()}

    entries = dict(re.findall(r"^(\w+) : (.*)", kind.__doc__, re.MULTILINE))
    for field in fields(kind):
        assert field.name in entries, f"Describe {field.name} in the docstring of {kind.__name__}"
        if "default=" in entries[field.name]:
            assert entries[field.name].endswith(f"default={field.default!r}")
    titles = re.findall(r"^(\w+)\n---", kind.__doc__, re.MULTILINE)
    assert titles == ["Parameters", "Attributes", "References", "Examples"]


@pytest.mark.parametrize(
    ("name", "words"),
    {
        "MethodName": METHODS,
        "MetricName": (*METRICS, *OTHER_NAMES),
        "ScaleName": SCALINGS,
        "AlgorithmName": ALGORITHMS,
        "DeviceName": DEVICES,
    }.items(),
)
def test_a_choice_lists_the_words_that_are_accepted(name, words):
    assert set(get_args(getattr(choices, name))) == set(words), f"Update {name} in model/choices.py"


def test_help_shows_the_options():
    parameters = inspect.signature(aloof.detect).parameters
    assert parameters["contamination"].default is None
    assert parameters["n_neighbors"].default is ...  # The methods differ.
    assert "extent : float, default=3.0\n" in aloof.detect.__doc__
    assert list(inspect.signature(aloof.KNN).parameters)[:2] == ["n_neighbors", "metric"]


def test_every_public_name_exists():
    assert all(hasattr(aloof, name) for name in aloof.__all__)
    assert set(estimators.__all__) <= set(aloof.__all__)
