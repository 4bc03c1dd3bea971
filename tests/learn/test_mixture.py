"""A forest that mixes its settings, draws more rows, trusts categories or corrects itself."""

import numpy as np
import polars as pl
import pytest
from samples import arrays, mixed
from sklearn.metrics import roc_auc_score

import whytree
from whytree import RandomForestClassifier, RandomForestRegressor
from whytree.explain.gains import shares_beyond_chance
from whytree.model.mixture import Component, Recipe, resized

PLAIN = {"min_samples_leaf": 1, "splitter": "best"}


def smooth(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, 6))
    return X, np.sin(4 * X[:, 0]) + X[:, 1] + 2 * X[:, 2] * X[:, 3] + X[:, 4] + random.normal(0, 0.05, rows)


def corrects(forest):
    return [component.get("corrects", False) for component in forest.mixture_ for _ in range(component["n_estimators"])]


def test_a_resized_mixture_has_exactly_so_many_trees_in_proportion():
    random = np.random.default_rng(0)
    for n_trees in range(1, 130):
        sizes = random.integers(1, 9, random.integers(1, 6))
        mixture = tuple(Component(Recipe(place, 1, "best"), int(size)) for place, size in enumerate(sizes))
        found = np.zeros(len(sizes))
        for component in resized(mixture, n_trees):
            found[component.recipe.max_features] = component.n_trees
        assert found.sum() == n_trees
        assert np.abs(found - n_trees * sizes / sizes.sum()).max() < 1


@pytest.mark.parametrize("n_trees", [12, 25, 41, 101])
def test_the_count_is_exact_and_the_heaviest_is_named_and_all_is_saved(n_trees, tmp_path):
    X, y = smooth(400)
    forest = RandomForestRegressor(n_trees, n_jobs=2).fit(X, y)
    assert arrays(forest) == arrays(RandomForestRegressor(n_trees, n_jobs=1).fit(X, y))
    assert len(forest) == len(corrects(forest)) == n_trees
    settings = [(tree.max_features, tree.min_samples_leaf, tree.splitter) for tree in forest]
    heaviest = (forest.max_features_, forest.min_samples_leaf_, forest.splitter_)
    assert settings.count(heaviest) == max(map(settings.count, settings))
    forest.save(tmp_path / "m")
    assert whytree.load(tmp_path / "m").mixture_ == forest.mixture_


def test_hardly_a_seed_is_far_from_the_best_leaf_size_on_a_noisy_table():
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 10))
    y = random.random(12_000) < 1 / (1 + np.exp(2.5 - 0.6 * X[:, 0] - 0.4 * X[:, 1]))

    def auc(**settings):
        forest = RandomForestClassifier(**settings).fit(X[:4000], y[:4000])
        return roc_auc_score(y[4000:], forest.predict_proba(X[4000:])[:, 1])

    fixed = [auc(min_samples_leaf=size, max_features=3, splitter="best") for size in (1, 15, 45)]
    assert fixed[0] < max(fixed) - 0.02
    _, second_worst, *_ = sorted(auc(random_state=seed) for seed in range(10))  # about one seed in 25 is further
    assert second_worst > max(fixed) - 0.015


def test_a_smooth_number_is_corrected_and_is_still_the_mean_of_its_trees():
    X, y = smooth(1500)
    new, truth = smooth(3000, seed=1)
    forest = RandomForestRegressor().fit(X, y)
    assert corrects(forest) == [False] * 50 + [True] * 50
    plain = RandomForestRegressor(max_features=forest.max_features_, **PLAIN).fit(X, y)
    assert 1 - forest.score(new, truth) < 0.8 * (1 - plain.score(new, truth))

    by_tree = np.array([tree.predict(new) for tree in forest])
    assert forest.predict(new) == pytest.approx(by_tree.mean(axis=0))
    assert y.min() <= by_tree.min() and by_tree.max() <= y.max() + 1e-12
    assert "make up for" in forest.to_text(1, tree=50) and "make up for" not in forest.to_text(1, tree=49)
    assert "make up for" in forest.rules(50).heading
    low, high = forest.predict_interval(new).T
    assert 0.88 < np.mean((low <= truth) & (truth <= high)) < 0.97


@pytest.mark.parametrize("step", [1, 10])
def test_a_warm_start_in_small_steps_keeps_correcting(step):
    X, y = smooth(600)
    new, truth = smooth(3000, seed=1)
    forest = RandomForestRegressor(40, warm_start=True).fit(X, y)
    before = forest.score(new, truth)
    for n_trees in range(40 + step, 81, step):
        forest.set_params(n_estimators=n_trees).fit(X, y)
    assert 15 <= sum(corrects(forest)[40:]) <= 25
    assert forest.score(new, truth) > before - 0.002


def test_ranges_of_a_skewed_number_hold_as_often_as_they_say():
    shares = []
    for seed in range(4):
        X, y = smooth(5000, seed)
        y = np.exp(y + np.random.default_rng(seed).normal(size=5000))
        low, high = RandomForestRegressor().fit(X[:1500], y[:1500]).predict_interval(X[1500:]).T
        shares.append(np.mean((low <= y[1500:]) & (y[1500:] <= high)))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.015)


def test_errors_that_are_only_noise_are_not_corrected():
    random = np.random.default_rng(0)
    X = random.random((2000, 5))
    assert not any(corrects(RandomForestRegressor().fit(X, (X[:, 0] > 0.5) + random.normal(size=2000))))


def test_correcting_an_amount_that_is_mostly_zero_does_not_raise_its_mean():
    X, y = smooth(8000)
    y = np.maximum(y - np.quantile(y, 0.7), 0)
    forest = RandomForestRegressor().fit(X[:2000], y[:2000])
    predicted = forest.predict(X[2000:])
    assert any(corrects(forest))
    assert predicted.min() >= 0
    assert predicted.mean() == pytest.approx(y[2000:].mean(), rel=0.03)


@pytest.mark.parametrize("scale", [1e-200, 1e300])
def test_a_target_at_the_ends_of_the_range_is_corrected_too(scale):
    X, y = smooth(600)
    forest = RandomForestRegressor(40).fit(X, y * scale)
    assert any(corrects(forest))
    assert np.corrcoef(forest[-1].predict(X) / scale, y)[0, 1] > 0.6


def test_classes_that_hardly_overlap_get_more_draws_which_can_be_repeated(tmp_path):
    X, _ = smooth(800)
    y = X[:, 0] + X[:, 1] > 1
    forest = RandomForestClassifier(oob_score=True).fit(X, y)
    assert len(forest.estimators_samples_[0]) == 800 * forest.max_samples_ > 800
    forest.save(tmp_path / "m")
    loaded = whytree.load(tmp_path / "m")
    assert np.array_equal(loaded.estimators_samples_, forest.estimators_samples_)
    assert loaded.evaluate(X, y).to_dict()["accuracy"] == pytest.approx(forest.oob_score_)
    loaded.set_params(warm_start=True, n_estimators=110).fit(X, y)
    assert {len(rows) for rows in loaded.estimators_samples_} == {800 * forest.max_samples_}

    given = RandomForestClassifier(max_samples=None).fit(X, y)
    assert len(given.estimators_samples_[0]) == 800
    noisy, classes, _ = mixed(400)
    assert RandomForestClassifier().fit(noisy, np.roll(classes, 1)).max_samples_ is None


@pytest.mark.filterwarnings("ignore:.*training never saw:whytree.WhytreeWarning")
def test_many_categories_are_trusted_only_where_they_tell():
    random = np.random.default_rng(0)
    codes = random.zipf(1.15, (12_000, 5)) % 1500
    X = pl.DataFrame(codes).cast(pl.String).cast(pl.Categorical).with_columns(size=random.normal(size=12_000))
    effects = random.normal(size=(1500, 4))[codes[:, :4], np.arange(4)].sum(axis=1)

    def fitted(y, **settings):
        forest = RandomForestClassifier(**settings).fit(X[:8000], y[:8000])
        return forest, roc_auc_score(y[8000:], forest.predict_proba(X[8000:])[:, 1])

    y = effects + random.logistic(size=12_000) > 0
    forest, auc = fitted(y)
    assert forest.mixture_[0]["trusts_categories"]
    shares = shares_beyond_chance(forest.model_)
    assert shares[:4].min() > 3 * shares[4:].max()  # the last two columns are noise
    assert auc > fitted(y, max_features=2, **PLAIN)[1] + 0.1

    y = 2 * X["size"].to_numpy() + random.logistic(size=12_000) > 0
    forest, auc = fitted(y)
    assert not any("trusts_categories" in component for component in forest.mixture_)
    assert auc > roc_auc_score(y[8000:], X["size"][8000:]) - 0.02


def test_a_corrected_forest_keeps_its_constraints():
    X, y = smooth(1500)
    forest = RandomForestRegressor(monotonic_cst=[0, 1, 1, 1, 1, 0]).fit(X, y)
    assert any(corrects(forest))
    for column in range(1, 5):
        higher = X + 0.1 * (np.arange(6) == column)
        assert (forest.predict(higher) >= forest.predict(X)).all()
