"""What would change the answer."""

import datetime as dt
import itertools
import json

import numpy as np
import polars as pl
import pytest
from samples import ESTIMATORS, column, fitted, full_tree

from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_suggestion_works_and_has_values_that_a_person_could_have(kind):
    model, X, _ = fitted(kind)
    found = 0
    for row, before in zip(X.head(12).iter_rows(named=True), model.predict(X), strict=False):
        changes = model.what_if(row, keep=["town"])
        assert [len(change.changes) for change in changes] == sorted(len(change.changes) for change in changes)
        for change in changes:
            found += 1
            assert model.predict(row | change.changes)[0] == change.prediction != before
            assert "town" not in change.changes and json.dumps(change.to_dict())
            for name, value in change.changes.items():
                seen = X[name].drop_nulls()
                assert value != row[name]
                assert isinstance(value, int | float if name == "size" else type(seen[0]))
                if isinstance(value, str):
                    assert value in seen.to_list()
                else:
                    assert seen.min() <= value <= seen.max()
    assert found >= 12


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("model", [DecisionTreeClassifier(min_samples_leaf=6), RandomForestClassifier(15, max_depth=4)])
def test_the_first_suggestion_is_the_smallest_that_there_is(model, seed):
    random = np.random.default_rng(seed)
    grid = np.array(list(itertools.product(range(6), repeat=4)))
    X = grid[random.permutation(len(grid))[:500]]
    signal = X @ random.normal(size=4) + random.normal(size=500)
    ranks = signal.argsort().argsort()
    answers = model.fit(X, ranks // 200).predict(grid)
    for row in X[:8]:
        distances = np.abs(grid - row)[(answers == 2) & (grid[:, 0] == row[0])]
        changes = model.what_if(row, keep=0, to=2)
        if not len(distances) or model.predict([row])[0] == 2:
            assert changes == []
            continue
        best = min(zip(np.count_nonzero(distances, axis=1), distances.sum(axis=1), strict=True))
        first = changes[0].changes
        assert len(first) == best[0]
        if isinstance(model, DecisionTreeClassifier) or len(first) == 1:
            assert sum(abs(new - row[int(name[1:])]) for name, new in first.items()) == best[1]


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
@pytest.mark.parametrize("wanted", [120, 20])
def test_a_number_is_reached_from_either_side(kind, wanted):
    X = column(range(100))
    model = kind().fit(X, 2 * X[:, 0])
    reaching = np.flatnonzero(model.predict(X) >= wanted if wanted > 80 else model.predict(X) <= wanted)
    assert model.what_if([40], to=wanted)[0].changes == {"x0": reaching[0 if wanted > 80 else -1]}
    assert "No change" in str(model.what_if([40], to=1000))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, 43.1, 43.7, 60.2], 43.51),
        ([0.12341, 0.12342, 0.12344, 0.12345], 0.12343001),
        ([1, 48_300, 52_100, 90_000], 50_001),
        ([-np.inf, 0.5, 1e300, np.inf], 5.01e299),
        ([dt.date(2020, 1, day) for day in (1, 2, 10, 20)], dt.date(2020, 1, 7)),
        ([dt.datetime(2020, 1, 1, hour) for hour in (1, 2, 10, 20)], dt.datetime(2020, 1, 1, 6, 0, 1)),
        ([False, False, True, True], True),
    ],
)
def test_a_value_just_past_a_threshold_is_a_round_one(values, expected):
    model = full_tree(pl.DataFrame({"x": values}), [0, 0, 1, 1])
    assert model.what_if({"x": values[0]})[0].changes == {"x": expected}


def test_it_says_so_when_there_is_no_way_or_no_need():
    model = full_tree({"age": [20, 30, 40, 50], "pets": [1, 0, 1, 0]}, list("aabb"))
    row = {"age": 20, "pets": 1}
    assert str(model.what_if(row)) == "To get b:\n  - change age from 20 to 36: b (100%)"
    assert str(model.what_if(row, keep="age")) == "No change within the training ranges gives b, keeping age."
    assert str(model.what_if(row, to="a")) == "The model already gives a."
    for message, options in {
        'no column "aeg"': {"keep": ["aeg"]},
        'no class "c"': {"to": "c"},
        "most=0": {"most": 0},
    }.items():
        with pytest.raises(WhytreeError, match=message):
            model.what_if(row, **options)
    with pytest.raises(WhytreeError, match="one row, not 2"):
        model.what_if([row, row])
