"""Explanations of models that ask about the parts of dates and the words of texts."""

import datetime as dt
import json
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import full_tree, orders
from sklearn.inspection import permutation_importance

from whytree import DecisionTreeRegressor, RandomForestRegressor, WhytreeError
from whytree.explain.gains import leading_columns

pytestmark = pytest.mark.filterwarnings("ignore:the rows are in order")

ZONE = "America/New_York"
DAYS = pl.date_range(dt.date(2021, 1, 1), dt.date(2023, 12, 31), eager=True).alias("day")
IS_WEEKEND = (DAYS.dt.weekday() > 5).to_numpy()


@cache
def on_orders(forest):
    X, _, y = orders(900, zone=ZONE, in_order=False)
    model = RandomForestRegressor(8, time=None) if forest else DecisionTreeRegressor(max_leaf_nodes=40, time=None)
    return model.fit(X, y), X


@cache
def on_reviews():
    """A review is good if it has "fresh" and "crisp", but neither "stale" nor "soggy"."""
    words = ["fresh", "crisp", "stale", "soggy"]
    has = np.random.default_rng(0).random((400, 4)) < [0.7, 0.7, 0.3, 0.3]
    texts = [f"parcel no{row} came and it was {' '.join(np.compress(flags, words))}" for row, flags in enumerate(has)]
    y = np.where((has == [True, True, False, False]).all(axis=1), "good", "bad")
    return full_tree({"review": texts}, y)


def test_the_words_on_a_path_read_as_one_clause():
    text = "Crisp, fresh! " + "and so on " * 50
    (reason,) = on_reviews().explain({"review": [text]})[0].reasons
    assert (reason.column, reason.value) == ("review", text)
    has, lacks = (set(words.split('"')[1::2]) for words in reason.text.split(", but not "))
    assert reason.text.startswith("review contains ") and (has, lacks) == ({"fresh", "crisp"}, {"stale", "soggy"})
    assert [rule.conditions for rule in on_reviews().rules() if rule.prediction == "good"] == [(reason.text,)]
    assert "blank" not in on_reviews().to_text() + on_reviews().to_svg() + str(on_reviews().rules())


def test_a_blank_text_lacks_every_word():
    (reason,) = on_reviews().explain(pl.DataFrame({"review": [None]}, {"review": pl.String}))[0].reasons
    assert reason.value is None and reason.text.startswith("review is blank, so it does not contain ")


def test_a_reason_names_the_part_and_gives_the_users_column():
    explanation = full_tree(DAYS.to_frame(), IS_WEEKEND, time=None).explain({"day": [dt.date(2030, 6, 1)]})[0]
    text = "weekday of day is Saturday or Sunday (it is Saturday)"
    assert explanation.to_dict()["reasons"] == [{"column": "day", "value": "2030-06-01", "text": text, "push": None}]
    assert explanation.cautions == ()


def test_a_later_date_draws_a_caution_where_the_date_itself_is_asked():
    model = full_tree(DAYS.to_frame(), DAYS.gt(dt.date(2022, 7, 9)).to_numpy(), time=None)
    earlier, within, later = model.explain({"day": [dt.date(year, 1, 1) for year in (2020, 2022, 2030)]})
    assert "before the first date in training, 2021-01-01" in earlier.cautions[0].text
    assert "2023-12-31. The model carries the latest level forward" in later.cautions[0].text
    assert within.cautions == ()


def test_a_parts_range_is_narrowed_by_the_path_above_it():
    day = DAYS.dt.month().cast(int) * 100 + DAYS.dt.day()
    model = full_tree(DAYS.to_frame(), np.searchsorted([218, 305], day), time=None)
    for picture in (model.to_text(), model.to_svg(), model.to_dot().replace("\\n", " ")):
        assert "day of year of day is 19 February to 5 March" in picture


@pytest.mark.parametrize("forest", [False, True])
def test_rules_and_reasons_follow_the_model(forest):
    model, _ = on_orders(forest)
    new = orders(200, seed=1, zone=ZONE)[0]
    rules = model.rules()
    assert (sum(rule.matches(new).astype(int) for rule in rules[:30]) <= 1).all()
    assert rules.predict(new).tolist() == (model.estimators_[0] if forest else model).predict(new).tolist()
    explained = [json.loads(json.dumps(each.to_dict())) for each in model.explain(new)]
    assert [each["prediction"] for each in explained] == model.predict(new).tolist()
    assert {reason["column"] for each in explained for reason in each["reasons"]} <= set(new.columns)


def test_a_forests_reasons_name_the_word_and_the_part():
    model, X = on_orders(forest=True)
    saturday = pl.datetime(2022, 3, 5, 15, time_zone=ZONE)
    row = X[0].with_columns(when=saturday, remark=pl.lit("the box came STALE"), price=0.0)
    texts = {reason.column: reason.text for reason in model.explain(row)[0].reasons}
    assert texts["remark"].startswith('remark contains "stale"')
    assert texts["when"].startswith("when is Saturday 2022-03-05 15:00 (+") and "from its weekday" in texts["when"]


def test_a_word_that_pushed_the_other_way_is_not_named_as_a_reason():
    has = np.random.default_rng(0).random((600, 2)) < 0.2
    words = ["love", "broken"]
    texts = [f"parcel no{row} came and it was {' '.join(np.compress(flags, words))}" for row, flags in enumerate(has)]
    y = np.where(has[:, 1], -3.0, 4.0 * has[:, 0])
    model = RandomForestRegressor(8, max_features=None).fit({"review": texts}, y)
    (reason,) = model.explain({"review": ["love it, but broken"]})[0].reasons
    assert reason.text.startswith('review contains "broken" (-')


def test_a_mimic_keeps_off_a_date_that_its_forest_kept_off():
    y = IS_WEEKEND + DAYS.gt(dt.date(2022, 7, 9)).to_numpy() * 3.0
    forest = RandomForestRegressor(8, time=None).fit(DAYS.to_frame(), y)
    schema = forest.model_.schema
    assert forest.mimic(DAYS.to_frame()).model_.used_features[0]
    forest.model_ = replace(forest.model_, schema=replace(schema, columns=(replace(schema[0], unasked=True),)))
    assert not forest.mimic(DAYS.to_frame()).model_.used_features[0]


def test_importance_is_that_of_shuffling_whole_columns():
    model, _ = on_orders(forest=True)
    X, _, y = orders(1500, seed=1, zone=ZONE)
    found = model.importance(X, y)
    expected = permutation_importance(model, X.to_pandas(), y, n_repeats=8, random_state=0).importances_mean
    np.testing.assert_allclose([found[name] for name in X.columns], expected, rtol=0.08, atol=0.005)


@pytest.mark.parametrize("model", [DecisionTreeRegressor(time="when"), RandomForestRegressor(10, time="when")], ids=str)
def test_in_time_importance_comes_from_later_rows(model):
    X, _, y = orders(900)
    X = X.filter(is_dated := X["when"].is_not_null())
    y = y[is_dated.to_numpy()]
    found = model.fit(X, y).importance(X, y)
    assert found.source == "later rows" and "learning only from earlier ones" in str(found)
    assert set(list(found)[:2]) == {"when", "remark"}


def test_a_forests_leading_columns_gather_their_parts_and_words():
    model, _ = on_orders(forest=True)
    assert [name for name, _ in leading_columns(model.model_)][:2] == ["when", "remark"]


@pytest.mark.parametrize("model", [DecisionTreeRegressor(time=None), RandomForestRegressor(8, time=None)], ids=str)
@pytest.mark.parametrize("thursday", [dt.date(2022, 3, 3), dt.date(2030, 3, 7)])
def test_what_if_moves_a_date_to_the_next_saturday(model, thursday):
    (change,) = model.fit(DAYS.to_frame(), 1.0 * IS_WEEKEND).what_if({"day": thursday})
    assert change.changes == {"day": thursday + dt.timedelta(2)}
    assert change.text.startswith(f"change day from Thursday {thursday} to Saturday ")


@pytest.mark.parametrize("forest", [False, True])
def test_every_change_gives_its_answer_and_leaves_text_alone(forest):
    model, X = on_orders(forest)
    changed = set()
    for row in pl.concat([X[:5], X.filter(pl.col("when").is_null())[:1]]).iter_slices(1):
        for change in model.what_if(row):
            edited = row.with_columns(**{name: pl.lit(value) for name, value in change.changes.items()})
            assert model.predict(edited)[0] == change.prediction
            changed |= change.changes.keys()
    assert "when" in changed and "remark" not in changed


def test_a_trees_change_of_date_is_the_nearest_minute_that_works():
    model, X = on_orders(forest=False)
    minutes = np.arange(-14 * 1440, 14 * 1440)
    for row in X.drop_nulls()[:6].iter_slices(1):
        now = model.predict(row)[0]
        moved = row[[0] * len(minutes)].with_columns(pl.col("when") + pl.duration(minutes=pl.Series(minutes)))
        is_enough = np.abs(model.predict(moved) - now) >= float(f"{model.model_.spread / 2:.2g}")
        (change,) = model.what_if(row, keep=["price", "shop"])
        gap = abs(change.changes["when"].timestamp() - row["when"][0].timestamp())
        assert gap == 60 * np.abs(minutes[is_enough]).min()


def test_what_if_says_when_only_the_text_could_change_the_answer():
    found = on_reviews().what_if({"review": "stale"})
    assert found == [] and "also reads review, but text is left as it is" in str(found)


def test_regions_take_a_date_for_an_axis_but_not_a_text():
    model, X = on_orders(forest=False)
    y = model.predict(X)
    image = model.plot_regions(X, y, ["when", "price"]).axes[1].images[0].get_array()
    assert len(np.unique(image[200], axis=0)) > 2
    with pytest.raises(WhytreeError, match='"remark" holds text'):
        model.plot_regions(X, y, ["remark", "price"])
