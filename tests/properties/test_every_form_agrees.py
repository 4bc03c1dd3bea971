"""Random models: every export, `explain`, `rules` and a saved copy give what `predict` gives."""

import datetime as dt
import functools

import numpy as np
import polars as pl
import pytest
from samples import ESTIMATORS, outputs

import whytree
from whytree.export import python
from whytree.export.sql import cases
from whytree.table.schema import Kind
from whytree.verify.comparing import agreeing

pytestmark = pytest.mark.filterwarnings("ignore::whytree.WhytreeWarning")

SEEDS = range(32)
ZONES = ["America/Los_Angeles", "Asia/Kolkata", "Australia/Lord_Howe", "UTC", None]
HOUR = 3600 * 10**6


def times(random, codes):
    """They span a night on which the clocks change in one of the zones."""
    start = np.datetime64(random.choice(["2024-11-03T02:00", "2024-03-10T03:00", "2024-04-06T10:00"]), "us")
    values = pl.Series(start + codes * random.choice([HOUR // 4, HOUR, 500 * HOUR]))
    zone = ZONES[random.integers(len(ZONES))]
    return values if zone is None else values.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def years_of_times(random, codes):
    """They span years, so they get parts. The code shows in the weekday and the hour."""
    days = 7 * random.integers(0, 150, len(codes)) + codes % 3
    start = np.datetime64(random.choice(["1968-06-03", "2023-01-02"]), "us")
    values = pl.Series(start + (24 * days + codes % 24) * HOUR)
    zone = ZONES[random.integers(len(ZONES))]
    return values if zone is None else values.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def prose(random, codes):
    """The code shows in one word of each text."""
    telling = np.array([["stale", "STALE", "Stale"], ["свежий", "Свежий", "СВЕЖИЙ"], ["καλός", "ΚΑΛΌΣ", "Καλός"]])
    others = "the box came très bien 좋아요 अच्छा خوب stalemate it's 100% a_b".split()
    texts = []
    for code in codes:
        words = [*random.choice(others, 5), random.choice(telling[code % 3])]
        texts.append("".join(word + random.choice([" ", " ", ", ", "… ", "—"]) for word in random.permutation(words)))
    return texts


MAKERS = [
    lambda random, codes: codes % 4 - 2,
    lambda random, codes: codes % 5 - 2.0,
    lambda random, codes: random.normal(size=len(codes)).round(2),
    lambda random, codes: np.float32(37.7749) + codes.astype(np.float32) * np.float32(4e-6),
    lambda random, codes: 123_456_789_012_345_670 + codes % 8,
    lambda random, codes: codes % 2 == 0,
    lambda random, codes: np.array(["-1", "0", "north", "South", "7.5"])[codes % 5],
    lambda random, codes: [f"shop {code}" for code in codes],
    lambda random, codes: pl.Series(np.array(["low", "mid", "top"])[codes % 3], dtype=pl.Enum(["low", "mid", "top"])),
    lambda random, codes: np.datetime64("1969-12-20") + codes,
    lambda random, codes: [dt.time(code % 24, code % 60) for code in codes],
    times,
    times,
    years_of_times,
    years_of_times,
    lambda random, codes: np.datetime64("1967-01-02") + 7 * random.integers(0, 300, len(codes)) + codes % 3,
    prose,
    prose,
]


def random_table(random, rows):
    """A table, and a whole number for each row that depends on its values and on its blanks."""
    columns = {}
    signal = random.integers(0, 2, rows)
    for number in range(4):
        codes = random.integers(0, random.choice([6, 80]), rows)
        blank = random.random(rows) < random.choice([0, 0.25])
        values = pl.Series(MAKERS[random.integers(len(MAKERS))](random, codes))
        columns[f"c{number}"] = values.scatter(np.flatnonzero(blank), None)
        signal += (number < 3) * np.where(blank, 3, codes % 3 * (random.random() < 0.7))
    return pl.DataFrame(columns), signal


def random_estimator(random, kind):
    if "Forest" in kind.__name__:
        settings = {"n_estimators": random.choice([1, 20]), "max_depth": random.choice([2, 6])}
    else:
        settings = {"prune": random.random() < 0.3, "multiway": random.random() < 0.3}
    if "Classifier" in kind.__name__ and random.random() < 0.3:
        settings["class_weight"] = "balanced"
    return kind(**settings)


def with_random_rule(random, model, X):
    """The classifier with costs, or with a threshold that one of these rows meets exactly."""
    label = random.integers(model.n_classes_)
    if random.random() < 0.35:
        return model.with_costs({model.classes_[label]: random.choice([2, 3, 0.5, 1 / 3])})
    return model.with_threshold(model.classes_[label], np.sort(model.predict_proba(X)[:, label])[len(X) // 2])


def probes(model, place, cells):
    """Values for one column: at and beside each threshold, −1, 0, unseen ones and a blank."""
    column = model.model_.schema[place]
    if column.has_categories:
        return pl.Series(["-1", "0", "never seen", "123456789012345679", "", None])
    if column.kind == Kind.TEXT:
        return pl.Series(["sTaLe", "unstale", "“свежий”\n καλός", " N/A ", "", None])
    if column.kind == Kind.BOOLEAN:
        return pl.Series([True, False, None])
    at = model.model_.thresholds_on(place)[:25]
    if column.kind == Kind.NUMBER:
        return pl.Series([*at, *np.nextafter(at, np.inf), *np.nextafter(at, -np.inf), -1.0, 0.0, 1e30, None])
    microseconds = (at[:, None] + [-HOUR, -1, 0, 1, HOUR]).ravel().astype(np.int64)
    return pl.Series([*microseconds, -1, 0, None], dtype=pl.Int64).cast(cells.dtype)


@functools.cache
def case(seed):
    """A model, and tables of rows to try it on."""
    random = np.random.default_rng([13, seed])
    X, signal = random_table(random, random.choice([60, 300]))
    kind = ESTIMATORS[seed % 4]
    y = signal % 3 - 1 if "Classifier" in kind.__name__ else signal * 0.1
    weights = [None, random.integers(0, 4, len(X)), random.random(len(X))][random.integers(3)]
    model = random_estimator(random, kind).fit(X, y, weights)
    wide = {}
    for cells, column in zip(X, model.model_.schema.columns, strict=True):
        if column.has_categories or column.kind == Kind.NUMBER:
            seconds = cells.to_physical() / 1e9 if column.is_clock else cells
            cells = seconds.cast(pl.String if column.has_categories else pl.Float64)
        wide[column.name] = cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
    wide = pl.DataFrame(wide)
    parts = []
    for place, cells in enumerate(wide):
        values = probes(model, place, cells).alias(cells.name)
        parts.append(wide[random.integers(0, len(X), len(values))].with_columns(values))
    edges = pl.concat(parts)
    without_zones = edges.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))
    if hasattr(model, "classes_") and seed >= len(SEEDS) // 2:
        model = with_random_rule(random, model, X.head(60))
    return model, [X.head(60), edges, *[without_zones] * (without_zones.schema != edges.schema)]


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgresql", "python", "onnx"])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_export(seed, target, request, monkeypatch):
    if seed % 3 == 0:  # the forms that large models take
        monkeypatch.setattr(cases, "MAX_TERMS", 0)
        monkeypatch.setattr(python, "MAX_NODES_AS_CODE", 0)
    server = request.getfixturevalue("server") if target == "postgresql" else None
    model, tables = case(seed)
    for rows in tables:
        assert rows.filter(~agreeing(model.model_, rows, target, server)).rows() == []


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgresql", "python", "onnx"])
@pytest.mark.parametrize(("n_classes", "voting"), [(2, "calibrated"), (2, "hard"), (7, "calibrated"), (7, "soft")])
def test_a_forests_rule_at_its_very_edge(n_classes, voting, target, request):
    server = request.getfixturevalue("server") if target == "postgresql" else None
    random = np.random.default_rng(n_classes)
    X = pl.DataFrame({"x": random.normal(size=200)})
    y = (np.rint(X["x"].to_numpy() + random.normal(size=200)) % n_classes).astype(int)
    forest = whytree.RandomForestClassifier(20, voting=voting, max_depth=3, min_samples_leaf=1).fit(X, y)
    assert (forest.model_.calibration is not None) == (voting == "calibrated")
    rows = X.head(20)
    models = [forest.with_threshold(1, chance) for chance in forest.predict_proba(rows[:3])[:, 1]]
    for model in [*models, forest.with_costs({1: 4})]:
        assert agreeing(model.model_, rows, target, server).all()


def test_a_calibrated_threshold_survives_an_engine_whose_exp_rounds_down():
    X = pl.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
    forest = whytree.RandomForestClassifier(20, min_samples_leaf=20).fit(X, X["x"].to_numpy() % 1.5 > 0.5)
    chance = forest.predict_proba(X)[0, 1]
    module = {}
    exec(forest.with_threshold(True, chance).to_python(), module)
    module["predict_proba"] = lambda row: [1 - chance, np.nextafter(chance, 0)]
    assert module["predict"](X.row(0)) is True
    assert ">= 0.2 THEN" in forest.with_threshold(True, 0.2).to_sql(dialect="duckdb")


@pytest.mark.parametrize("seed", SEEDS)
def test_explanations_rules_and_a_saved_copy(seed, tmp_path):
    model, tables = case(seed)
    model.save(tmp_path / "m")
    copy = whytree.load(tmp_path / "m")
    assert copy.to_text() == model.to_text()
    first_tree = model.estimators_[0] if hasattr(model, "estimators_") else model
    for rows in tables:
        assert outputs(copy, rows).tobytes() == outputs(model, rows).tobytes()
        assert [explanation.prediction for explanation in model.explain(rows)] == model.predict(rows).tolist()
        rules = model.rules()
        assert (sum(rule.matches(rows).astype(int) for rule in rules) == 1).all()
        assert rules.predict(rows).tolist() == first_tree.predict(rows).tolist()
