"""Poisson loss and absolute error, held to brute force and to scikit-learn."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.metrics import mean_absolute_error, mean_poisson_deviance

import whytree
from whytree import DecisionTreeRegressor, RandomForestRegressor, WhytreeError
from whytree.export.text import rounded
from whytree.learn import staging

LOSSES = ("absolute_error", "poisson")


def cost(y, weights, criterion):
    """The least loss that one answer can have on these rows."""
    if criterion == "absolute_error":
        return min(weights @ np.abs(y - centre) for centre in y)
    mean = np.average(y, weights=weights)
    return weights @ (y * np.log(np.where(y > 0, y / mean, 1))) if mean else np.inf


def ways_to_split(column):
    """Every set of rows that a split on a column of numbers may send one way."""
    is_blank = np.isnan(column)
    for value in np.unique(column[~is_blank]):
        yield column <= value
        yield (column <= value) | is_blank


def least_cost(ways, y, weights, criterion, fewest=1):
    sides = [left for left in ways if min(left.sum(), (~left).sum()) >= fewest]
    costs = [cost(y[left], weights[left], criterion) + cost(y[~left], weights[~left], criterion) for left in sides]
    return min(costs, default=np.inf)


def cost_of_leaves(leaves, y, weights, criterion):
    return sum(cost(y[leaves == leaf], weights[leaves == leaf], criterion) for leaf in np.unique(leaves))


def random_table(seed):
    random = np.random.default_rng(seed)
    n_rows = random.integers(6, 90)
    X = np.round(random.normal(size=(n_rows, 3)) * [1, 3, 100])
    X[random.random(X.shape) < seed % 3 * 0.1] = np.nan
    y = random.poisson(np.exp(np.nan_to_num(X[:, 0]) / 2)) * random.choice([1, 0.37], n_rows)
    y[0] += 1
    weights = (np.ones(n_rows), random.integers(1, 6, n_rows) * 1.0, random.lognormal(0, 2, n_rows))[seed // 3 % 3]
    return X, y, weights


@pytest.mark.parametrize("criterion", LOSSES)
def test_every_split_has_the_least_loss_of_any(criterion):
    for seed in range(27):
        X, y, weights = random_table(seed)
        fewest = 1 + seed % 4
        model = DecisionTreeRegressor(criterion=criterion, max_depth=3, min_samples_leaf=fewest, prune=False)
        tree = model.fit(X, y, weights).model_.trees[0]
        passes = model.decision_path(X).toarray().astype(bool)
        for node in range(len(tree)):
            rows = passes[:, node]
            whole = cost(y[rows], weights[rows], criterion)
            assert tree.impurities(criterion)[node] == pytest.approx(whole / weights[rows].sum(), abs=1e-9)
            if not tree.is_leaf[node]:
                ways = [left for column in X[rows].T for left in ways_to_split(column)]
                found = cost_of_leaves(passes[rows, tree.first_children[node]], y[rows], weights[rows], criterion)
                assert found == pytest.approx(least_cost(ways, y[rows], weights[rows], criterion, fewest), abs=1e-6)


@pytest.mark.parametrize("criterion", [*LOSSES, "friedman_mse"])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_weighted_tree_predicts_what_scikit_learns_does(criterion):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4)).astype(np.float32)
    y = random.gamma(2, np.exp(X[:, 0]))
    weights = random.uniform(0.2, 3, 400)
    settings = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 8}
    ours = DecisionTreeRegressor(**settings, prune=False).fit(X, y, weights)
    theirs = sklearn.tree.DecisionTreeRegressor(**settings).fit(X, y, weights)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)

    path = ours.cost_complexity_pruning_path(X, y, weights)
    expected = theirs.cost_complexity_pruning_path(X, y, weights)
    assert path.ccp_alphas == pytest.approx(expected.ccp_alphas, abs=1e-7)
    assert path.impurities == pytest.approx(expected.impurities)
    alpha = expected.ccp_alphas[-4:-2].mean()
    pruned = ours.set_params(ccp_alpha=alpha).fit(X, y, weights)
    assert pruned.predict(X) == pytest.approx(theirs.set_params(ccp_alpha=alpha).fit(X, y, weights).predict(X))


def test_poisson_finds_the_best_subset_of_categories():
    random = np.random.default_rng(1)
    codes = random.integers(0, 6, 200)
    y = random.poisson(np.array([5, 1, 4, 2, 9, 1])[codes]) * 1.0
    X = pd.DataFrame({"kind": np.array(list("abcdef"))[codes]})
    leaves = DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(X, y).apply(X)
    ways = [np.isin(codes, subset) for size in (1, 2, 3) for subset in combinations(range(6), size)]
    weights = np.ones(200)
    assert cost_of_leaves(leaves, y, weights, "poisson") == pytest.approx(least_cost(ways, y, weights, "poisson"))


def test_a_wild_number_does_not_move_its_category_under_absolute_error():
    kinds = np.repeat(list("abcd"), 25)
    y = np.repeat([1.0, 9, 1, 9], 25)
    y[0] = 1e9
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=1).fit(pd.DataFrame({"kind": kinds}), y)
    assert model.predict(pd.DataFrame({"kind": list("abcd")})).tolist() == [1, 9, 1, 9]


def test_a_target_that_is_mostly_zero_does_not_make_a_chain():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    y = (random.random(3000) < 0.2 * (X[:, 1] > 0)) * random.gamma(2, size=3000)
    model = DecisionTreeRegressor(criterion="absolute_error", max_depth=1, min_samples_leaf=50, prune=False)
    tree = model.fit(X, y).tree_
    # Every cut leaves both medians at 0, and the first of them would only peel off 50 rows.
    assert tree.feature[0] == 1
    assert abs(tree.threshold[0]) < 0.2


@pytest.mark.parametrize("criterion", LOSSES)
def test_a_tree_grown_in_stages_is_the_same(criterion, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 4))
    y = random.gamma(2, np.exp(X[:, 0]))
    model = DecisionTreeRegressor(criterion=criterion, min_samples_leaf=20, prune=False)
    whole = model.fit(X, y).predict(X)
    monkeypatch.setattr(staging, "STAGED_FROM", 100)
    assert model.fit(X, y).predict(X) == pytest.approx(whole)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
@pytest.mark.parametrize("criterion", LOSSES)
def test_each_loss_does_best_by_its_own_measure(kind, criterion):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4))
    if criterion == "poisson":
        y = random.poisson(np.where(X[:, 0] > 1, 60, 0.2 * np.exp(X[:, 1])))
    else:
        y = 2 + np.sign(X[:, 0]) + random.lognormal(0, 1.5, 6000) * (X[:, 1] > 0)

    settings = (
        {"max_features": None, "min_samples_leaf": 5, "splitter": "best"} if kind is RandomForestRegressor else {}
    )

    def loss_of(name):
        predicted = kind(criterion=name, **settings).fit(X[:2000], y[:2000]).predict(X[2000:])
        measure = mean_poisson_deviance if criterion == "poisson" else mean_absolute_error
        return measure(y[2000:], np.maximum(predicted, 1e-9))

    assert loss_of(criterion) < 0.97 * loss_of("squared_error")


@pytest.mark.parametrize("criterion", LOSSES)
def test_a_saved_model_keeps_every_nodes_optimum(criterion, tmp_path):
    X, y, weights = random_table(4)
    model = RandomForestRegressor(3, criterion=criterion).fit(X, y, weights)
    model.save(tmp_path / "m.whytree")
    loaded = whytree.load(tmp_path / "m.whytree")
    assert loaded.to_text() == model.to_text()
    assert np.array_equal(loaded.feature_importances_, model.feature_importances_)
    assert np.array_equal(loaded.model_.trees[2].optima, model.model_.trees[2].optima)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"criterion": "poisson"}, [1, -2, 3], "not negative, but the target is -2 at row 2"),
        ({"criterion": "poisson"}, [0, 0, 0], "needs a count above 0"),
        ({"criterion": "absolute_error"}, [1e200, 0, 1], "too large"),
        ({"criterion": "poisson", "multiway": True}, [1, 2, 3], "multiway"),
    ],
)
def test_what_a_loss_cannot_serve_is_refused(settings, y, message):
    with pytest.raises(WhytreeError, match=message):
        DecisionTreeRegressor(**settings).fit([[1], [2], [3]], y)


def test_the_report_leads_with_the_chosen_loss(tmp_path):
    X, y, _ = random_table(3)
    X, y = np.tile(X, (4, 1)) + np.arange(4 * len(y))[:, None] / 1e4, np.tile(y, 4)
    model = DecisionTreeRegressor(criterion="absolute_error").fit(X, y)
    model.report(tmp_path / "r.html", X, y)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert f"<b>{rounded(model.model_.score.chosen_loss.value)}</b> is its mean absolute error" in page
    assert "Always guessing the median" in page
