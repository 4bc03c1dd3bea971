import datetime as dt
import json
import warnings

import numpy as np
import polars as pl
import pytest
from samples import arrays

from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
    WhytreeWarning,
    load,
)
from whytree.learn.fitting import table_to_learn
from whytree.learn.timeline import Timeline, timeline_of
from whytree.learn.validation import LAST_THREE_TENTHS, LATEST_FIFTH, later_rows
from whytree.table.frames import frame_of
from whytree.table.target import read_target

MODELS = [DecisionTreeRegressor, lambda **settings: RandomForestRegressor(30, **settings)]


def dates(days):
    return pl.Series(np.asarray(days) + 17_000).cast(pl.Date)


def sales(days=1500, drift=0.0, season=0.0, seed=0):
    """Daily figures with a weekly pattern, a level that wanders, and a yearly wave."""
    random = np.random.default_rng(seed)
    day = np.arange(days)
    X = pl.DataFrame({"day": dates(day), "price": random.normal(size=days)})
    level = drift * np.cumsum(random.normal(size=days)) + season * np.sin(day * 2 * np.pi / 365.25)
    return X, level + 2 * (day % 7 < 2) + X["price"].to_numpy() + 0.5 * random.normal(size=days)


def notes_of(model, X, y, **more):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, y, **more)
    return [str(note.message) for note in caught]


RANDOM = np.random.default_rng(0)
ORDERS = {
    "ascending": (np.arange(600), True),
    "descending": (-np.arange(600), True),
    "a few long ties": (np.arange(600) // 100 * 30, True),
    "roughly": (np.arange(600) + RANDOM.integers(0, 100, 600), True),
    "shop by shop": (np.tile(np.arange(20), 30), True),
    "three visits each, latest first": (-np.sort(RANDOM.integers(0, 999, (200, 3))).ravel(), True),
    "shuffled": (RANDOM.permutation(600), False),
    "shuffled ties": (RANDOM.integers(0, 6, 600), False),
    "shuffled runs": (np.repeat(RANDOM.permutation(60), 10), False),
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_are_in_time_if_they_follow_a_date(order):
    days, is_followed = ORDERS[order]
    X = {"other": dates(RANDOM.integers(-2000, -1500, 600)), "day": dates(days).scatter([5, 50], None)}
    timeline = timeline_of(table_to_learn(frame_of(X), None, 1), "auto", None)
    assert (timeline.column, timeline.is_followed) == (1, is_followed)


def test_an_order_within_the_users_groups_counts():
    groups = RANDOM.integers(0, 30, 900)
    table = table_to_learn(frame_of({"day": dates(RANDOM.integers(0, 9999, 30)[groups] + np.arange(900))}), None, 1)
    assert timeline_of(table, "auto", groups).is_followed and not timeline_of(table, "auto", None).is_followed


@pytest.mark.parametrize("seed", range(30))
def test_judged_rows_are_later_and_in_no_group_that_is_learned_from(seed):
    random = np.random.default_rng(seed)
    times = random.integers(0, random.choice([2, 9, 999]), 300).astype(float)
    groups = [None, random.integers(0, 12, 300), random.integers(0, 600, 300)][seed % 3]
    target = read_target(np.zeros(300), False, 300, groups=groups)
    cuts = LATEST_FIFTH if seed % 2 else LAST_THREE_TENTHS
    pairs = later_rows(Timeline(0, times, True), target, seed, cuts).pairs
    for learned, judged in pairs:
        assert times[learned].max() < times[judged].min()
        assert groups is None or not set(groups[learned]) & set(groups[judged])
    judged = np.sort(np.concatenate([pair.judged for pair in pairs]))
    assert judged.tolist() == np.flatnonzero(times >= times[judged].min()).tolist()


@pytest.mark.parametrize("make", MODELS)
def test_the_date_itself_is_used_for_a_trend_and_not_for_a_season(make):
    X, y = sales(1800, season=3)
    assert make().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.85

    X, y = sales(420, season=3)
    model = make().fit(X[:340], y[:340])
    assert not model.model_.used_features[0] and np.abs(model.predict(X[340:]) - y[340:]).mean() < 1.2

    for days in (300, 1500):
        X, y = sales(days + 30)
        y += 12 * np.arange(len(y)) / days
        model = make().fit(X[:days], y[:days])
        assert model.model_.used_features[0] and np.abs(model.predict(X[days:]) - y[days:]).mean() < 2


@pytest.mark.parametrize("make", MODELS)
def test_the_score_is_the_one_that_later_rows_get(make):
    gaps = []
    for seed in range(4):
        X, y = sales(1400, drift=0.1, seed=seed)
        models = [make(time=time).fit(X[:1250], y[:1250]) for time in ("auto", None)]
        shuffled = models[1].model_.score or make(time=None, oob_score=True).fit(X[:1250], y[:1250]).model_.score
        errors = [np.sqrt(np.mean((model.predict(X[1250:]) - y[1250:]) ** 2)) for model in models]
        gaps.append(np.log([errors[0] / models[0].model_.score.loss, errors[1] / shuffled.loss]))
        assert models[0].model_.score.source == "later rows" and models[0].model_.training.rows == 1250
    in_time, at_any_time = np.mean(gaps, axis=0)
    assert abs(in_time) < 0.25 and at_any_time > abs(in_time) + 0.15


def test_the_final_model_learns_from_the_latest_rows_and_oob_stays_out_of_bag(tmp_path):
    X, y = sales()
    y += 10 * (np.arange(1500) > 700) + 10 * (np.arange(1500) > 1400)
    model = RandomForestRegressor(30, oob_score=True).fit(X, y)
    assert model.predict(X[-50:]).mean() == pytest.approx(y[-50:].mean(), abs=0.5)
    assert model.oob_score_ == pytest.approx(1 - np.mean((model.oob_prediction_ - y) ** 2) / y.var())
    assert model.model_.score.value < 0.1 and model.oob_score_ > 0.95
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").oob_score_ == model.oob_score_


def test_a_forest_is_only_as_sure_as_later_rows_allow():
    random = np.random.default_rng(0)
    sign = np.repeat(random.choice([-1, 1], 60), 50)  # which way the size counts, for fifty days at a time
    X = pl.DataFrame({"day": dates(np.arange(3000)), "size": random.normal(size=3000)})
    y = X["size"].to_numpy() * sign > 0
    briers = [
        np.mean(
            (RandomForestClassifier(30, time=time).fit(X[:2400], y[:2400]).predict_proba(X[2400:])[:, 1] - y[2400:])
            ** 2
        )
        for time in ("auto", None)
    ]
    assert briers[0] < 0.27 and briers[1] > 0.3


@pytest.mark.parametrize("values", [np.arange(600) // 100 + 2019, np.arange(600), [f"Q{n // 100}" for n in range(600)]])
def test_any_column_that_sorts_can_be_named(values):
    X, y = sales(600)
    X = X.with_columns(day=pl.Series(values)).sample(fraction=1, shuffle=True, seed=0)
    for time, rows in (("day", X), (0, X), (0, X.to_numpy())):
        model = DecisionTreeRegressor(time=time)
        assert not notes_of(model, rows, X["price"] ** 2 + y / 9)
        assert model.model_.score.source == "later rows" and model.time_ in ("day", "x0")


def test_a_time_that_cannot_be_used():
    X, y = sales(200)
    with pytest.raises(WhytreeError, match=r"time='dya' is not one of the columns.*day"):
        DecisionTreeRegressor(time="dya").fit(X, y)
    with pytest.raises(WhytreeError, match=r"time=1\.5 is not supported"):
        DecisionTreeRegressor(time=1.5).fit(X, y)
    with pytest.warns(WhytreeWarning, match='"year" never changes'):
        assert DecisionTreeRegressor(time="year").fit(X.with_columns(year=2020), y).time_ is None


@pytest.mark.parametrize("make", MODELS)
def test_a_date_in_no_order_is_scored_both_ways_and_both_are_told_if_they_differ(make):
    order = np.random.default_rng(0).permutation(1500)
    for drift, n_notes in ((0.0, 0), (0.4, 1)):
        X, y = sales(drift=drift)
        model = make()
        notes = notes_of(model, X[order], y[order])
        assert model.time_ is None and model.model_.other_score.time == "day" and len(notes) == n_notes
    figures = (f"{score.value:.3f}" for score in (model.model_.score, model.model_.other_score))
    assert all(figure in notes[0] for figure in figures)
    assert make(time=None).fit(X[order], y[order]).model_.other_score is None


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("name", ["date_of_birth", "d"])
def test_a_table_sorted_by_date_of_birth_loses_no_accuracy(make, name):
    random = np.random.default_rng(0)
    age = random.uniform(18, 80, 5000)
    X = pl.DataFrame({name: dates((-365 * age).astype(int)), "a": random.normal(size=5000), "b": random.random(5000)})
    y = 3 * np.sin(age / 12) + X["a"].to_numpy() * (age > 40) + random.normal(size=5000)
    by_birth = np.argsort(-age[:3000])
    errors = [
        1 - make(time=time).fit(X[rows], y[rows]).score(X[3000:], y[3000:])
        for time, rows in (("auto", by_birth), (None, np.arange(3000)))
    ]
    assert errors[0] < 1.05 * errors[1]


def test_a_trend_is_no_leak_but_a_date_that_only_one_class_has_is():
    X, y = sales(600)
    notes = notes_of(DecisionTreeRegressor(), X, np.arange(600.0))
    assert len(notes) == 1 and 'the rows are in order of "day"' in notes[0]
    left = X.with_columns(left_on=pl.when(pl.Series(y > 0)).then("day"))
    assert '"left_on" gives the target away' in notes_of(DecisionTreeClassifier(), left, y > 0)[-1]


def test_later_dates_draw_no_warning():
    X, y = sales(drift=0.3)
    model = DecisionTreeRegressor().fit(X[:1200], y[:1200])
    with warnings.catch_warnings(action="error"):
        model.predict(X[1200:])


@pytest.mark.parametrize("options", ["", "--forest --trees 24"])
def test_the_command(whytree, options):
    X, y = sales(600, drift=0.3)
    X.with_columns(y=y, n=pl.int_range(600)).write_csv("t.csv")
    _, out, err = whytree(f"fit t.csv --target y -o m {options}")
    assert 'later rows (by "day"), learning only from earlier ones' in out and 'in order of "day"' in err
    library = RandomForestRegressor(24) if options else DecisionTreeRegressor()
    assert arrays(load("m")) == arrays(library.fit(X, y)) and load("m").model_.score == library.model_.score

    def figures(more):
        found = json.loads(whytree(f"fit t.csv --target y --json {options} {more}").out)
        return found["time"], found["score_source"] == "later rows"

    assert [figures(more) for more in ("--time N", "--no-time")] == [("n", True), (None, False)]
    for mistake, words in (
        ("--time day --no-time", "not both"),
        ("--time y", "learned from"),
        ("--time dy", "no column"),
    ):
        assert words in whytree(f"fit t.csv --target y {mistake}").err


def test_rows_of_no_weight_and_blank_dates_are_never_judged():
    X, y = sales(500)
    X = X.with_columns(X["day"].scatter(range(450, 460), None))
    weights = np.arange(500) < 490
    assert RandomForestRegressor(12).fit(X, y, sample_weight=weights).model_.score.rows == 98


def test_a_table_whose_rows_nearly_all_have_the_last_date_is_not_in_time():
    X, y = sales(500)
    X = X.with_columns(pl.col("day").clip(upper_bound=dt.date(1970, 1, 1) + dt.timedelta(17_040)))
    assert DecisionTreeRegressor().fit(X, y).time_ is None


def test_a_date_that_stands_for_never_is_a_blank_time():
    X, y = sales(500)
    for step, time in ((3, None), (10, "day")):
        tree = DecisionTreeRegressor().fit(X.with_columns(X["day"].scatter(range(0, 500, step), dt.date.max)), y)
        assert tree.time_ == time
    times = timeline_of(table_to_learn(frame_of({"day": [dt.date.max, *X["day"]]}), None, 1), "day", None).times
    assert times.argmin() == 0


@pytest.mark.parametrize("make", MODELS)
def test_births_under_another_name_lose_nothing_though_the_youngest_would_mislead(make):
    random = np.random.default_rng(1)
    age = np.concatenate([-np.sort(-random.uniform(14, 68, 1500)), random.uniform(14, 68, 1500)])
    X = pl.DataFrame({"d": dates((-365 * age).astype(int)), "a": random.normal(size=3000)})
    y = 2 * np.sin(age / 6) + X["a"].to_numpy() + 0.5 * random.normal(size=3000)
    model = make().fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.8 and model.model_.other_score.time == "d"


@pytest.mark.parametrize("step", [1, 7, 30, 91])
@pytest.mark.parametrize("shops", [1, 3, 40])
def test_decades_of_dates_on_a_schedule_are_in_time(step, shops):
    days = np.repeat(np.arange(0, 12_000, step), shops)
    for kept in (days, days[days % 7 < 5]) if step == 1 else (days,):
        assert timeline_of(table_to_learn(frame_of({"day": dates(kept)}), None, 1), "auto", None).is_followed


@pytest.mark.parametrize("make", [DecisionTreeClassifier, lambda **settings: RandomForestClassifier(30, **settings)])
def test_a_class_that_only_the_latest_rows_have_does_not_blunt_the_model(make):
    X, y = sales(1500)
    classes = np.where(y > 0.5, "high", "low")
    classes[1400::2] = "new"
    model = make(class_weight="balanced").fit(X, classes)
    assert model.predict_proba(X[:1200]).max(axis=1).mean() > 0.75 and model.score(X[:1200], classes[:1200]) > 0.8


@pytest.mark.parametrize("form", ["week {}", "2024-W{}"])
def test_the_numbers_in_text_sort_as_numbers(form):
    weeks = np.random.default_rng(0).permutation(30)
    table = table_to_learn(frame_of({"week": [*map(form.format, weeks), None]}), None, 1)
    assert timeline_of(table, "week", None).times.tolist() == [*weeks, -np.inf]


@pytest.mark.parametrize("labels", [["Jan", "Feb", "Mar"], ["Q4 2023", "Q1 2024", "Q2 2024"]])
def test_text_whose_order_is_in_doubt_gets_a_note(labels):
    X, y = sales(300)
    notes = notes_of(DecisionTreeRegressor(time="day"), X.with_columns(day=np.repeat(labels, 100)), y)
    assert f'from "{min(labels)}" to "{max(labels)}"' in notes[0]


def test_a_time_that_parts_the_rows_badly_or_is_blank_gets_a_note():
    X, y = sales(300)
    notes = notes_of(DecisionTreeRegressor(time="day"), X.with_columns(day=np.arange(300) > 1), y)
    assert "only 2 earlier rows and 298 later rows" in notes[0]
    notes = notes_of(DecisionTreeRegressor(), X.with_columns(day=pl.lit(None, pl.Date)), y)
    assert '"day" is blank in every row' in notes[0]


def test_later_rows_of_a_class_with_no_weight_still_count_in_the_score():
    X, _ = sales(900)
    y = np.digitize(X["price"], [-0.4, 0.4])
    model = DecisionTreeClassifier(class_weight={0: 1, 1: 1, 2: 0}).fit(X, y)
    assert model.model_.score.source == "later rows"
    assert model.model_.score.value == pytest.approx(np.mean(y[630:] < 2), abs=0.03)
