"""A few rows that matter are found, and a few that are mistakes do no harm."""

import numpy as np
import polars as pl
import pytest

from whytree import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor, WhytreeWarning, load

# Breiman's settings, with nothing left to tuning or calibration.
UNTUNED = {"max_features": "sqrt", "min_samples_leaf": 1, "splitter": "best", "voting": "soft"}


def sliver(low, rows=40_000, width=0.001, seed=0):
    """A table where only a sliver of one column is positive, and new rows inside and just outside it."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 20))
    inside = random.random((300, 20))
    outside = random.random((300, 20))
    inside[:, 3] = low + width * random.random(300)
    if low < 0.9:
        outside[:, 3] = low + width * random.uniform(1.3, 3, 300)
    else:  # there is no room above it
        outside[:, 3] = low - width * random.uniform(0.3, 2, 300)
    return X, (X[:, 3] > low) & (X[:, 3] < low + width), inside, outside


@pytest.mark.parametrize("low", [0.999, 0, 0.4])
@pytest.mark.parametrize("settings", [{}, UNTUNED, UNTUNED | {"criterion": "gini"}, {"splitter": "random"}], ids=str)
def test_a_forest_finds_a_rare_tail_or_a_narrow_band(low, settings):
    X, y, inside, outside = sliver(low)
    forest = RandomForestClassifier(30, **settings).fit(X, y)
    assert forest.predict(inside).mean() > 0.85
    assert not forest.predict(outside).any()


@pytest.mark.parametrize("low", [0.999, 0.4])
def test_a_forest_for_numbers_finds_a_rare_tail_or_a_narrow_band_and_does_not_cap_it(low):
    X, y, inside, outside = sliver(low)
    forest = RandomForestRegressor(30).fit(X, 1000 * y + X[:, 0])
    assert np.median(forest.predict(inside)) > 800
    assert forest.predict(outside).max() < 300


@pytest.mark.parametrize("blanks_are_positive", [False, True])
def test_a_sharpened_cut_is_exact_and_keeps_blanks_on_their_side(blanks_are_positive):
    random = np.random.default_rng(1)
    x = random.random(200_000)
    x[:20] = np.nan
    y = np.where(np.isnan(x), blanks_are_positive, x > 0.9998)
    stump = RandomForestClassifier(1, max_depth=1, bootstrap=False, **UNTUNED).fit(x[:, None], y)
    assert (stump.predict(x[:, None]) == y).all()


def prices(rows=1200, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, 5))
    return X, np.round(1e5 * np.exp(X[:, 0] + X[:, 1] * X[:, 2] + 0.1 * random.normal(size=rows)))


def error(model):
    """The root mean squared error on new prices."""
    X, y = prices(seed=1)
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
@pytest.mark.parametrize(("rows", "factor"), [([6], 1000), ([6], -100), ([6, 400, 900], 1000)])
def test_mistyped_numbers_are_named_and_hardly_change_the_other_rows(kind, rows, factor):
    X, y = prices()
    typed = y.copy()
    typed[rows] *= factor
    with pytest.warns(WhytreeWarning, match=f"{typed[6]:.0f} at row 7"):
        model = kind().fit(X, typed)
    assert error(model) < 1.15 * error(kind().fit(X, y))
    assert next(iter(model.importance(X, typed))) == "x0"


def test_the_command_names_the_line_and_scores_the_other_rows(whytree):
    X, y = prices()
    y[6] *= 1000
    pl.DataFrame(X).with_columns(price=pl.Series(y).scatter(2, None)).write_csv("t.csv")
    _, out, err = whytree("fit t.csv --target price -o m")
    assert f'"price" is {y[6]:.0f} at line 8' in err
    assert load("m").model_.score.value > 0.75, out
    assert "it is learned as it is" in whytree("fit t.csv --target price --max-depth 2 --no-prune").err


def test_a_long_tail_is_no_mistake():
    for seed in range(10):
        y = np.random.default_rng(seed).lognormal(0, 2, 400)
        assert DecisionTreeRegressor().fit(np.zeros((400, 1)), y).predict([[0]])[0] == pytest.approx(y.mean())


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
@pytest.mark.parametrize("spread", [0, 0.1])
def test_a_small_group_of_equal_rows_with_a_high_price_is_no_mistake(kind, spread):
    plans = np.array(["enterprise"] * 20 + ["basic", "pro"] * 2490)
    prices = np.select([plans == "basic", plans == "pro"], [10, 30], 2000)
    y = prices * np.random.default_rng(0).uniform(1 - spread, 1 + spread, len(plans))
    assert kind().fit({"plan": plans}, y).predict({"plan": "enterprise"}) == pytest.approx(2000, rel=0.1)
