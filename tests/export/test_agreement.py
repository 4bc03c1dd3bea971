"""Every export, run for real, against `predict`."""

import datetime as dt
import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import ESTIMATORS, column, fitted, full_tree, random_model

from whytree import DecisionTreeClassifier, RandomForestClassifier, WhytreeWarning
from whytree.export import python
from whytree.export.sql import cases
from whytree.model.conditions import Threshold
from whytree.table.booleans import CATEGORY_PAIRS, STORED_PAIRS, YES_AND_NO
from whytree.table.schema import DAY, Kind
from whytree.verify.comparing import agreeing

TARGETS = ["sqlite", "duckdb", "postgresql", "python", "onnx"]


@pytest.fixture(params=TARGETS)
def differing(request):
    """The rows on which an export is not `predict`."""
    server = request.getfixturevalue("server") if request.param == "postgresql" else None
    return lambda model, rows: rows.filter(~agreeing(model.model_, rows, request.param, server)).rows()


def at_the_edges(model, X, random):
    """The table's rows; those that reach each threshold, moved onto it and to each side; and other spellings."""
    wider = {pl.Int64: pl.Float64, pl.Enum: pl.String, pl.Date: pl.Datetime("us")}
    X = pl.DataFrame({c.name: c.alias("").cast(wider.get(type(c.dtype), c.dtype)) for c in X})
    tree = model.model_.trees[0]
    parts = [X.head(100)]
    leaves = model.apply(X).reshape(len(X), -1)[:, 0]
    reaching = {node: row for row, leaf in enumerate(leaves) for node in tree.path_to(leaf)}
    for node, condition in tree.walk():
        if not (isinstance(condition, Threshold) and condition.above):
            continue
        tested = model.model_.schema[condition.feature]
        at = condition.value
        if tested.kind == Kind.NUMBER:
            values = pl.Series([np.nextafter(at, -np.inf), at, np.nextafter(at, np.inf), np.nan, None])
        elif tested.kind in (Kind.DATE, Kind.DATETIME):
            values = pl.Series([int(at + step) for step in (-1, 0, 1, DAY - 1, DAY)]).cast(pl.Datetime("us"))
        else:
            continue
        parts.append(pl.DataFrame(X[[reaching[node]] * 5].to_dict() | {tested.name: values}))
    spellings = [str.upper, str.lower, " {}\t".format, "{}\u00a0".format, "new {}".format, lambda _: "", lambda _: None]

    def respelled(cells):
        if cells.dtype == pl.String:
            return pl.Series(cells.name, [cell and spellings[random.integers(7)](cell) for cell in cells], pl.String)
        return cells.scatter(random.integers(0, len(cells), 8), None)

    return pl.concat([*parts, pl.DataFrame([respelled(cells) for cells in X.head(100)])])


@functools.cache
def random_case(seed):
    model, X = random_model(seed)
    return model, at_the_edges(model, X, np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_agree_at_and_around_every_threshold(differing, seed, monkeypatch):
    if seed % 3 == 0:  # the forms that large models take
        monkeypatch.setattr(cases, "MAX_TERMS", 0)
        monkeypatch.setattr(python, "MAX_NODES_AS_CODE", 0)
    assert differing(*random_case(seed)) == []


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_default_models_agree(differing, kind):
    model, X, _ = fitted(kind, rows=1500, **{"n_estimators": 100} if "Forest" in kind.__name__ else {})
    assert differing(model, X.head(60)) == []


def test_a_tree_thousands_of_levels_deep(differing):
    model = full_tree(column(range(3000)), np.arange(3000) % 2)
    assert differing(model, pl.DataFrame({"x0": np.arange(0, 3000, 37.5)})) == []


def test_a_tree_whose_every_path_is_long(differing):
    X = pl.DataFrame(np.arange(2048)[:, None] >> np.arange(11) & 1)
    assert differing(full_tree(X, X.sum_horizontal() % 2), X[::9]) == []


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(3)], ids=str)
def test_a_model_that_never_splits(differing, model):
    X = pl.DataFrame({"a": [1, 1, 1], "b": ["x"] * 3})
    assert differing(model.fit(X, ["no", "yes", "yes"]), X) == []


def test_ties_fall_the_same_way(differing):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.integers(0, 4, (400, 5)))
    model = RandomForestClassifier(6, voting="soft", min_samples_leaf=1, splitter="best").fit(
        X, random.integers(0, 3, 400)
    )
    top = np.sort(model.predict_proba(X), axis=1)
    assert (top[:, -1] - top[:, -2] < 1e-15).sum() > 3 and differing(model, X) == []


@pytest.mark.parametrize("model", [DecisionTreeClassifier(prune=False), RandomForestClassifier(5)], ids=str)
def test_many_classes_and_categories_of_every_sort(differing, model):
    codes = np.arange(1500)
    X = pd.DataFrame({"text": [f"Étage {n % 700}" for n in codes], "number": pd.Categorical(codes % 60 * 1.5)})
    model.fit(X, codes % 130)
    rows = pl.DataFrame({"text": ["Étage 3", " ÉTAGE 699", "étage 3", None], "number": [3.0, 88.5, 4.0, None]})
    assert differing(model, rows) == []


def test_a_time_with_a_zone_counts_in_utc(differing):
    times = pl.Series([dt.datetime(2024, 3, 1, hour) for hour in range(24)])
    model = full_tree(pl.DataFrame({"t": times}), np.arange(24) // 3 % 2)
    assert differing(model, pl.DataFrame({"t": times.dt.replace_time_zone("America/New_York")})) == []


@pytest.mark.parametrize(
    ("learned", "given"),
    [([1.0, 1.0, 2.0], ["1", "2", "Infinity", "-inf", "NA"]), ([False, False, True], ["true", "false", "NA", "?"])],
)
def test_python_reads_words_among_numbers_and_booleans_as_predict_does(learned, given):
    model = full_tree({"x": learned}, [0, 0, 1])
    assert agreeing(model.model_, pl.DataFrame({"x": given}), "python").all()


@pytest.mark.parametrize("words", [("Yes", "No"), ("Y", "N")])
def test_yes_and_no_may_come_back_as_true_and_false(words, differing):
    model = full_tree({"member": [*words, None]}, [0, 1, 2])
    rows = pl.DataFrame({"member": [True, False, None]})
    assert model.predict(rows).tolist() == [0, 1, 2]
    assert differing(model, rows) == []


def spellings_of(pairs):
    """A column with each pair in turn: as it is, in capitals, and with spaces around it."""
    return [form(word) for pair in pairs for form in (str, str.upper, " {} ".format) for word in pair]


@pytest.mark.parametrize("differing", [target for target in TARGETS if target != "onnx"], indirect=True)
def test_a_column_of_booleans_takes_the_same_spellings_everywhere(differing):
    model = full_tree({"member": [True, False, None]}, [0, 1, 2])
    spellings = spellings_of([*STORED_PAIRS, YES_AND_NO])
    expected = [0, 1] * (len(spellings) // 2)
    assert model.predict({"member": spellings}).tolist() == expected

    # One stray sends the column through the reader for files. Whatever that cannot read, no export may read either.
    others = [word for pair in CATEGORY_PAIRS if pair != YES_AND_NO for word in pair] + ["on", "1.000"]
    rows = pl.DataFrame({"member": spellings + others})
    with pytest.warns(WhytreeWarning, match="became blank"):
        assert model.predict(rows).tolist() == expected + [2] * len(others)
    assert differing(model, rows) == []


@pytest.mark.parametrize("pair", CATEGORY_PAIRS, ids="/".join)
def test_categories_of_yes_and_no_take_the_same_spellings_everywhere(differing, pair):
    model = full_tree({"member": [*map(str.title, pair), None]}, [0, 1, 2])
    spellings = spellings_of([*STORED_PAIRS, pair])
    others = [word for other in CATEGORY_PAIRS if other != pair for word in other] + ["on", "1.000"]
    rows = pl.DataFrame({"member": spellings + others})
    with pytest.warns(WhytreeWarning, match="never saw"):
        assert model.predict(rows).tolist() == [0, 1] * (len(spellings) // 2) + [2] * len(others)
    assert differing(model, rows) == []


def test_a_whole_number_among_text_may_come_back_with_a_point(differing):
    model = full_tree({"size": ["3", "large", None]}, [0, 1, 2])
    rows = pl.DataFrame({"size": ["3.0", " 3", "large"]})
    assert model.predict(rows).tolist() == [0, 0, 1]
    assert differing(model, rows) == []
