"""Every kind of table that a user can pass gives the same model."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import arrays, full_tree, mixed

from whytree import RandomForestClassifier, WhytreeError, WhytreeWarning

FORMS = {
    "pandas": lambda X: X.to_pandas(),
    "pandas of Arrow": lambda X: X.to_pandas(use_pyarrow_extension_array=True),
    "pandas, nullable": lambda X: X.to_pandas().convert_dtypes(),
    "pandas of objects": lambda X: X.to_pandas().astype(object),
    "pandas categories": lambda X: X.to_pandas().astype({"colour": "category", "town": "category"}),
    "Arrow": lambda X: X.to_arrow(),
    "lazy": lambda X: X.lazy(),
    "categorical": lambda X: X.with_columns(pl.col(pl.String).cast(pl.Categorical)),
    "rows": lambda X: [list(row) for row in X.rows()],
    "objects": lambda X: np.array(X.rows(), object),
    "records": lambda X: X.to_dicts(),
    "columns": lambda X: X.to_dict(as_series=False),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_of_a_mixed_table(form):
    X, y, _ = mixed()
    X = X.drop("grade")
    expected = full_tree(X, y)
    model = full_tree(form(X), y)
    assert arrays(model) == arrays(expected)
    assert [column.kind for column in model.model_.schema.columns] == [c.kind for c in expected.model_.schema.columns]
    assert (expected.predict(form(X)) == y).all()


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.ma.masked_invalid, pd.DataFrame, pl.DataFrame, np.ndarray.tolist]
    + [lambda X, kind=kind: X.astype(kind) for kind in (np.float32, np.float16, np.int8, ">f8")]
    + [lambda X: np.repeat(X, 2, axis=1)[:, ::2], lambda X: np.broadcast_to(X, X.shape)],
)
def test_each_form_of_a_matrix_and_that_it_is_not_changed(form):
    X = np.random.default_rng(0).integers(-50, 50, (200, 3)).astype(float)
    y = X[:, 0] > X[:, 1]
    given = form(X.copy())
    expected = RandomForestClassifier(3).fit(X, y)
    model = RandomForestClassifier(3).fit(given, y)
    assert arrays(model) == arrays(expected)
    assert (model.predict_proba(given) == expected.predict_proba(X)).all()
    assert (np.asarray(given) == X).all()


@pytest.mark.parametrize(
    "values",
    [
        [Decimal("1.5"), Decimal("2.5")],
        [dt.timedelta(hours=1), dt.timedelta(hours=2)],
        [dt.time(9), dt.time(17)],
        [dt.datetime(2024, 1, 1, hour, tzinfo=ZoneInfo("Asia/Karachi")) for hour in (9, 17)],
    ],
)
def test_rarer_types_mean_the_same_in_pandas_and_polars(values):
    frames = pd.DataFrame({"x": values}), pl.DataFrame({"x": values})
    assert full_tree(frames[0], [0, 1]).to_text() == full_tree(frames[1], [0, 1]).to_text()
    assert full_tree(frames[0], [0, 1]).predict(frames[1]).tolist() == [0, 1]


@pytest.mark.parametrize("values", [[*range(199), "?"], [f"{n}.5" for n in range(199)] + [" "]])
def test_numbers_held_as_text_are_numbers_unless_declared_categories(values):
    X = pd.DataFrame({"a": values})
    y = np.arange(200) > 99
    with pytest.warns(WhytreeWarning, match='read the text in "a" as numbers'):
        assert full_tree(X, y, max_depth=1).predict({"a": [3, 150]}).tolist() == [False, True]
    assert full_tree(X.astype("category"), y).model_.schema[0].kind == "category"
    assert full_tree({"a": [str(n) for n in range(200)]}, y).model_.schema[0].kind == "category"


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", object])
def test_whole_numbers_as_classes_stay_whole(dtype):
    y = [2**60, 2**60 + 1]
    assert full_tree([[0], [1]], pd.Series(y, dtype=dtype)).predict([[0], [1]]).tolist() == y


def test_text_is_read_with_the_models_types():
    X = {"pay": [900, 1500], "day": [dt.date(2024, 1, 1), dt.date(2024, 6, 1)], "ok": [False, True]}
    text = {"pay": ["900", "$1,500"], "day": ["2024-01-01", "1 Jun 2024"], "ok": ["FALSE", "yes"]}
    for name in X:
        assert full_tree({name: X[name]}, [0, 1]).predict(text).tolist() == [0, 1]
    model = full_tree({"pay": X["pay"]}, [0, 1])
    with pytest.raises(WhytreeError, match='"pay" should hold numbers, but has "lots"'):
        model.predict({"pay": ["lots"]})
    with pytest.warns(WhytreeWarning, match=r'"lots" \(first at row 3\)'):
        model.predict({"pay": ["1", "2", "lots"]})
    with pytest.raises(WhytreeError, match="held numbers in training, but has dates"):
        model.predict({"pay": X["day"]})


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [3]], "not all of the same length"),
        ([1, 2], "Reshape your data"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), '2 columns are named "a"'),
        (pl.DataFrame({"a": [[1], [2]]}), 'column "a" holds List'),
        ([[1], [2], [3]], "X has 3 rows but y has 2"),
    ],
)
def test_a_bad_table_gets_a_clear_error(X, message):
    with pytest.raises(WhytreeError, match=message):
        full_tree(X, [0, 1])


ACCOUNTS = [123_456_789_012_345_670 + n for n in range(8)] * 3


@pytest.mark.parametrize(
    "form",
    [
        lambda values: np.array(values)[:, None],
        lambda values: [[value, 0.5] for value in values],
        lambda values: {"a": [*values[:-1], None]},
        lambda values: pd.DataFrame({"a": values}, dtype="uint64"),
        lambda values: pd.DataFrame({"a": [*values[:-1], None]}, dtype="Int64"),
        lambda values: pl.DataFrame({"a": [*values[:-1], None]}),
        lambda values: pl.DataFrame({"a": values}).cast(pl.Decimal(38, 0)),
        lambda values: pl.DataFrame({"a": [value + 2**100 for value in values]}, {"a": pl.UInt128}),
    ],
)
def test_whole_numbers_too_long_for_a_float_are_told_apart(form):
    y = np.arange(24) % 2
    with pytest.warns(WhytreeWarning, match="too long to tell apart as numbers"):
        model = full_tree(form(ACCOUNTS), y)
    assert (model.predict(form(ACCOUNTS)) == y).all()
    with pytest.warns(WhytreeWarning, match="never saw"):
        model.predict(form([account + 8 for account in ACCOUNTS]))


def test_times_in_nanoseconds_stay_numbers():
    ticks = 1_700_000_000 * 10**9 + np.append(np.arange(500) * 10**9, 1)
    assert full_tree({"at": ticks}, np.arange(501) > 250).model_.schema[0].kind == "number"


def test_columns_numbered_afresh_are_not_silently_matched_by_label():
    values = np.random.default_rng(0).normal(size=(400, 3))
    model = full_tree(pd.DataFrame(values[:200], columns=[2, 0, 1]), values[:200, 0] > 0)
    for rows in (values[:200], values[200:]):
        with pytest.raises(WhytreeError, match="same numbers as in training but in another order"):
            model.predict(pd.DataFrame(rows))
    unlike = pd.DataFrame(values + np.array([0, 100, 200]))
    model = full_tree(unlike[:200], values[:200, 0] > 0)
    assert (model.predict(unlike[[2, 0, 1]][200:]) == model.predict(unlike[200:])).all()


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["Jan-2019", "Feb-2019"], [dt.date(2019, 1, 1), dt.date(2019, 2, 1)]),
        (["1000 CC", "1200 CC"], [1000, 1200]),
        (["09:00", "17:30"], [dt.time(9), dt.time(17, 30)]),
    ],
)
def test_values_match_the_text_that_training_had_for_them(labels, values):
    assert full_tree({"x": labels}, [0, 1]).predict({"x": values}).tolist() == [0, 1]


def test_one_close_pair_does_not_make_codes_of_a_few_times_in_nanoseconds():
    times = 1_700_000_000_000_000_000 + np.append(np.arange(198) * 10**12, 20 * 10**12 + 2)[:, None]
    y = times[:, 0] > times[100, 0]
    assert full_tree(times, y).score(times + 10**9, y) == 1


def test_numbered_columns_that_may_have_shifted_get_a_message():
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.warns(WhytreeWarning, match="4 numbered columns"):
        full_tree(pd.DataFrame(X), X[:, 0] > 0).predict(pd.DataFrame(np.column_stack([np.arange(40), X])))
    with pytest.warns(WhytreeWarning, match="by position"):
        full_tree(X, X[:, 0] > 0).predict(pd.DataFrame(X)[[2, 0, 1]])


def test_only_a_column_of_times_of_day_reads_them():
    with pytest.raises(WhytreeError, match="should hold numbers"):
        full_tree({"price": [10, 4000]}, [0, 1]).predict({"price": "12:30"})
    model = full_tree({"at": [dt.time(9), dt.time(15)]}, [0, 1])
    exported = {}
    exec(model.to_python(), exported)
    for text, answer in {"12:30 AM": 0, "12:30 PM": 1, "1:30 pm": 1, "11:59": 0}.items():
        assert model.predict({"at": text})[0] == exported["predict"]({"at": text}) == answer
    assert isinstance(model.what_if({"at": dt.time(9)})[0].changes["at"], dt.time)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_new_category_in_a_long_polars_column_is_named(dtype):
    model = full_tree({"x": ["a", "b"]}, [0, 1])
    with pytest.warns(WhytreeWarning, match='in 1 row: "c"'):
        assert model.predict(pl.DataFrame({"x": ["b"] * 2000 + ["c"]}, {"x": dtype}))[:2000].all()
