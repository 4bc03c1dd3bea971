"""Every export, run for real, against `predict`."""

import datetime as dt
import functools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import ESTIMATORS, column, fitted, full_tree, random_model

from whytree import DecisionTreeClassifier, RandomForestClassifier, WhytreeWarning
from whytree.export import python
from whytree.export.sql import cases
from whytree.features.words import SEPARATORS, lower_cases
from whytree.model.builder import Leaves, TreeBuilder
from whytree.model.conditions import Threshold
from whytree.model.tree import pack_trees
from whytree.table.booleans import CATEGORY_PAIRS, STORED_PAIRS, YES_AND_NO
from whytree.table.schema import DAY, TEXT_BLANKS, Column, DatePart, Kind, Schema
from whytree.table.zones import offset_steps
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
        tested = model.model_.features[condition.feature]
        at = condition.value
        if tested.is_derived:  # the edges of parts and words have tests of their own
            continue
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


def complete_tree(features, thresholds):
    """A tree with these splits, level by level, whose leaves all differ. With no thresholds it asks about blanks."""
    splits = np.arange(len(features))
    builder = TreeBuilder(2 * len(splits) + 1)
    builder.add_splits(splits, np.array(features), 2 * splits + 1)
    if thresholds is None:
        builder.set_blank_tests(splits)
    else:
        builder.set_thresholds(splits, np.array(thresholds), splits % 2 == 0)
    values = np.random.default_rng(features[0]).random((len(splits) + 1, 1))
    ones = np.ones_like(values)
    return builder.build(Leaves(ones.astype(int), ones, values, np.hstack([values, ones])))


def model_of(columns, trees):
    """A model that has these columns and trees, so that a test need not rely on what learning would choose."""
    model = full_tree(np.eye(2, len(columns)), [0.0, 1.0], criterion="squared_error").model_
    settings = replace(model.settings, forest=len(trees) > 1)
    return SimpleNamespace(model_=replace(model, schema=Schema(columns), packs=(pack_trees(trees),), settings=settings))


# By part, the step and the levels of a binary search that tells its values apart; times to a quarter of an hour.
SEARCHES = {"weekday": (1, 3), "time": (900, 7), "month": (1, 4), "day of month": (1, 5), "day of year": (5, 8)}


def search_tree(feature, part):
    step, depth = SEARCHES[part]
    places = [(2 * node + 1) << (depth - level - 1) for level in range(depth) for node in range(1 << level)]
    return complete_tree([feature] * len(places), np.array(places) * step - (part != "time"))


@functools.cache
def hard_times(zone):
    """Moments around leap days and changes of the clocks, over centuries; and such times with no zone."""
    years = [1, 1600, 1883, 1900, 1945, 1968, 1969, 1970, 2000, 2011, 2024, 2037, 2038, 2085, 2100, 2129, 2245, 9998]
    days = [f"{year:04}-{day}" for year in years for day in ("02-28", "03-01", "12-31")]
    midnights = np.array(days, "M8[us]").astype(np.int64)
    moments = [midnights - 10**6, midnights + int(DAY), midnights[(midnights > -8e15) & (midnights < 8e15)] - 1]
    clock_times = moments.copy()
    for year in [1883, 1945, 2011, 2037, 2038, 2085, 2100, 2129, 2400, 7777] if zone else []:
        start = np.datetime64(str(year), "us").astype(float)
        steps = offset_steps(zone, start + np.arange(365) * DAY, on_clock=False)
        moments += [steps.changes - 10**6, steps.changes]
        clock_times += [steps.changes + steps.offsets[:-1] + seconds * 10**6 for seconds in (-1, 0, 1799, 3600)]

    def as_rows(times, time_zone):
        cells = pl.Series([*np.concatenate(times).astype(np.int64).tolist(), None], dtype=pl.Datetime("us", time_zone))
        return pl.DataFrame({"when": cells})

    return as_rows(moments, "UTC"), as_rows(clock_times, None)


# Among these are changes of half an hour, changes that follow Ramadan, a day that was skipped, and no changes at all.
@pytest.mark.parametrize(
    "zone", [None, "America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia", "-03:30"]
)
def test_every_part_of_a_date_agrees_in_any_century(differing, zone, monkeypatch):
    monkeypatch.setattr(python, "MAX_NODES_AS_CODE", 0)
    when = Column("when", Kind.DATETIME, zone=zone, parts=tuple(DatePart))
    model = model_of((when,), [search_tree(feature, part) for feature, part in enumerate(DatePart, 1)])
    for rows in hard_times(zone):
        assert differing(model, rows) == []


@pytest.mark.parametrize("part", DatePart)
def test_a_tree_agrees_on_each_part_of_a_date(differing, part):
    when = Column("when", Kind.DATETIME, zone="America/New_York", parts=(part,))
    moments, _ = hard_times("America/New_York")
    assert differing(model_of((when,), [search_tree(1, part)]), moments) == []


WORDS = ("stale", "na", "свежий", "καλόσ", "istanbul", "straße", "좋아요", "𐌰𐌱", "100", "u0000")


def hard_texts():
    edges = [chr(code) for first, last in SEPARATORS for code in (first - 1, first, last, last + 1) if code > 0]
    spellings = [form(word) for word in WORDS for form in (str, str.upper, str.title, "un{}".format, "{}s".format)]
    blanks = [form(blank) for blank in TEXT_BLANKS for form in (str.upper, " {}\t\n".format, "{}\u00a0".format)]
    others = [
        "sTaLe",
        "İSTANBUL",
        "καλός",
        "\u017ftale",
        "stale\u0301",
        "st%le st_le",
        "\\u0000",
        "'stale\\\"",
        "na na",
    ]
    long = "é, " * 2000 + "stale"
    return [*(f"stale{edge}Свежий" for edge in edges), *spellings, *blanks, *others, "—".join(spellings), long, None]


@pytest.mark.parametrize("as_forest", [False, True])
def test_words_agree_in_any_case_and_between_any_separators(differing, as_forest, monkeypatch):
    remark = Column("remark", Kind.TEXT, words=WORDS)
    if as_forest:
        monkeypatch.setattr(python, "MAX_NODES_AS_CODE", 0)
        trees = [complete_tree([0], None), *(complete_tree([feature], [-0.5]) for feature in range(1, len(WORDS) + 1))]
    else:
        features = [level + 1 for level in range(5) for _ in range(1 << level)]
        trees = [complete_tree(features, [-0.5] * len(features))]
    assert differing(model_of((remark,), trees), pl.DataFrame({"remark": hard_texts()})) == []


@pytest.mark.parametrize("differing", [target for target in TARGETS if target != "postgresql"], indirect=True)
def test_a_nul_is_a_separator_wherever_a_text_can_hold_one(differing):
    model = model_of((Column("remark", Kind.TEXT, words=("stale",)),), [complete_tree([1], [-0.5])])
    assert differing(model, pl.DataFrame({"remark": ["so\0stale", "\0", "stale\0", "\\\0stale", "na\0stale"]})) == []


def test_thousands_of_words_in_two_texts_and_every_capital(differing):
    capitals = list(lower_cases())
    letters = sorted(set(lower_cases().values()))
    first = Column("first", Kind.TEXT, words=tuple(f"{letter}{number}" for letter in letters for number in range(2)))
    second = Column("second", Kind.TEXT, words=tuple(f"w{number}" for number in range(400)))
    n_words = len(first.words) + len(second.words)
    # Three words to a tree, so that each is asked about in many rows.
    features = 2 + np.random.default_rng(0).permutation(n_words)[: n_words // 3 * 3].reshape(-1, 3)
    model = model_of((first, second), [complete_tree(three, [-0.5] * 3) for three in features])
    random = np.random.default_rng(1)
    rows = {
        "first": ["…".join(f"{capital}{row % 2}" for capital in random.choice(capitals, 400)) for row in range(6)],
        "second": [" ".join(random.choice(second.words, 100)).upper() for _ in range(6)],
    }
    assert differing(model, pl.DataFrame(rows)) == []


def test_parts_and_words_keep_clear_of_other_columns_names(differing):
    long = "d" * 60  # PostgreSQL cuts the names of these dates' parts short, to the same
    dates = [Column(f"{long}{end}", Kind.DATE, parts=(DatePart.DAY,)) for end in "ab"]
    columns = (*dates, Column("clock", Kind.TEXT, words=("stale",)), Column("Words of clock"))
    model = model_of(columns, [complete_tree([4, 5, 5, 6, 3, 6, 3], [15, 15, 15, -0.5, 0, -0.5, 0])])
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(0, 31, (2, 40))
    cells = [*days, random.choice(["stale", "fresh"], 40), random.normal(size=40)]
    assert differing(model, pl.DataFrame(dict(zip([each.name for each in columns], cells, strict=True)))) == []


@pytest.mark.parametrize("names", [("s", "rest"), ("u", "words"), ("clock", "x")])
def test_a_column_may_have_a_name_that_a_query_uses(differing, names):
    when = Column(names[0], Kind.DATETIME, zone="Pacific/Apia", parts=(DatePart.DAY,))
    model = model_of(
        (when, Column(names[1], Kind.TEXT, words=("stale",))), [complete_tree([2, 3, 3], [15, -0.5, -0.5])]
    )
    moments = pl.Series([dt.datetime(2024, 1, 15, hour, tzinfo=dt.UTC) for hour in (1, 1, 23, 23)])
    assert differing(model, pl.DataFrame(dict(zip(names, [moments, ["stale", "fresh"] * 2], strict=True)))) == []
