import json
import pickle

import numpy as np
import polars as pl
import pytest
from samples import orders
from sklearn import tree as sklearn_tree

from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestRegressor,
    WhytreeError,
    from_sklearn,
    load,
)
from whytree.model.intervals import SpreadWalker

MODELS = {
    "tree": DecisionTreeRegressor(),
    "shallow tree": DecisionTreeRegressor(max_depth=3),
    "full tree": DecisionTreeRegressor(prune=False),
    "forest": RandomForestRegressor(50),
    "forest with no bootstrap": RandomForestRegressor(30, bootstrap=False, min_samples_leaf=5),
}


def skewed(rows, seed):
    """A target whose noise is lopsided, and is four times as large where the second column is positive."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, 3 * (X[:, 0] > 0) + np.where(X[:, 1] > 0, 2, 0.5) * random.exponential(size=rows) - 2


def share_inside(ranges, y):
    return np.mean((ranges[:, 0] <= y) & (y <= ranges[:, 1]))


@pytest.mark.parametrize("name", MODELS)
def test_ranges_cover_and_follow_the_noise(name, tmp_path):
    model = MODELS[name].fit(*skewed(4000, seed=0))
    X, y = skewed(6000, seed=1)
    for coverage in (0.8, 0.9, 0.95):
        assert share_inside(model.predict_interval(X, coverage), y) == pytest.approx(coverage, abs=0.03)

    ranges = model.predict_interval(X)
    below, above = np.abs(ranges - model.predict(X)[:, None]).T
    is_noisy = X[:, 1] > 0
    assert ranges.shape == (6000, 2) and (ranges[:, 0] <= model.predict(X) + 1e-9).all()
    assert (below + above)[is_noisy].mean() > 2 * (below + above)[~is_noisy].mean()
    assert name == "full tree" or above.mean() > 1.3 * below.mean()

    model.save(tmp_path / "m")
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict_interval(X), ranges, atol=1e-9)


def test_a_pickle_holds_no_rows():
    X, y = skewed(500, seed=0)
    assert X[7].tobytes() not in pickle.dumps(DecisionTreeRegressor(max_depth=2).fit(X, y))


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e12, 1), (0, 1e200), (0, 1e-200)])
def test_a_forests_spread_is_the_deviation_of_its_leaves_rows_at_any_scale(offset, unit):
    X, y = skewed(300, seed=0)
    forest = RandomForestRegressor(5, min_samples_leaf=8).fit(X, offset + unit * y)
    model = forest.model_
    means, spreads, _ = SpreadWalker(model.packs, model.features, True).estimates(model.table_for(X, 1), 1)
    reached = list(zip(model.trees, forest.apply(X).T, strict=True))
    votes = np.array([(tree.values[leaves, 0] - offset) / unit for tree, leaves in reached])
    within = np.array([tree.deviations[leaves] / unit for tree, leaves in reached])
    np.testing.assert_allclose(means, forest.predict(X))
    np.testing.assert_allclose(spreads / unit, np.sqrt(votes.var(axis=0) + (within**2).mean(axis=0)), rtol=1e-3)
    assert np.isfinite(forest.predict_interval(X)).all()


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), RandomForestRegressor(30)])
def test_in_time_they_are_as_wide_as_later_rows_need(model):
    inside = {"auto": [], None: []}
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = pl.DataFrame({"day": pl.Series(range(1100)).cast(pl.Date), "a": random.normal(size=1100)})
        y = np.cumsum(random.normal(size=1100)) / 5 + X["a"].to_numpy() + random.normal(size=1100) / 3
        for time, shares in inside.items():
            model.set_params(time=time).fit(X[:1000], y[:1000])
            shares.append(share_inside(model.predict_interval(X[1000:]), y[1000:]))
    assert np.mean(inside["auto"]) > max(0.8, np.mean(inside[None]) + 0.1)


def test_dates_words_and_a_target_that_is_never_negative():
    X, _, numbers = orders(900, in_order=False)
    y = np.maximum(numbers - 1, 0)
    ranges = RandomForestRegressor(30, time=None).fit(X[:600], y[:600]).predict_interval(X[600:])
    assert ranges.min() == 0 and share_inside(ranges, y[600:]) > 0.84


def test_what_has_no_ranges_says_so():
    X, y = skewed(200, seed=0)
    forest = RandomForestRegressor(12).fit(X, y)
    imported = from_sklearn(sklearn_tree.DecisionTreeRegressor().fit(X, y))
    for model in (imported, forest.mimic(X), forest.estimators_[0], DecisionTreeRegressor().fit(X[:5], y[:5])):
        with pytest.raises(WhytreeError, match="has no ranges"):
            model.predict_interval(X)
        assert model.explain(X[0])[0].interval is None
    for coverage in (0, 1, 90, "0.9", np.nan):
        with pytest.raises(WhytreeError, match="between 0 and 1"):
            forest.predict_interval(X, coverage)
    assert not hasattr(DecisionTreeClassifier(), "predict_interval")


@pytest.mark.parametrize("options", ["", "--forest --trees 20"])
def test_the_command_gives_the_librarys_ranges(whytree, options):
    X, y = skewed(400, seed=0)
    table = pl.DataFrame(X).with_columns(y=y)
    table.write_csv("t.csv")
    whytree(f"fit t.csv --target y -o m {options}")
    whytree("predict m t.csv --interval 0.8 -o out.parquet")
    written = pl.read_parquet("out.parquet").select("prediction_low", "prediction_high")
    np.testing.assert_allclose(written, load("m").predict_interval(table, 0.8))

    found = json.loads(whytree("why m t.csv --row 3 --json").out)
    assert found["interval"] == pytest.approx(load("m").predict_interval(table)[2].tolist())
    assert "such ranges hold it 90% of the time" in found["text"]
    whytree("report m t.csv -o r.html")
    with open("r.html", encoding="utf-8") as stream:
        page = stream.read()
    assert "The range around a prediction" in page and "such ranges hold it 90% of the time" in page

    assert whytree("predict m t.csv --interval 80%").out == whytree("predict m t.csv --interval 0.8").out != ""
    assert all("such as 0.9 or 90%" in whytree(f"predict m t.csv --interval {bad}").err for bad in ("90", "wide"))

    table.with_columns(pl.col("y") > 0).write_csv("classes.csv")
    whytree("fit classes.csv --target y -o c")
    assert "probabilities and not ranges" in whytree("predict c classes.csv --interval 0.9").err


def test_they_are_the_same_on_any_number_of_threads():
    X, y = skewed(500, seed=0)
    one, three = (RandomForestRegressor(30, n_jobs=jobs).fit(X, y).predict_interval(X) for jobs in (1, 3))
    assert one.tobytes() == three.tobytes()
