"""Trees that are added to a fitted forest, and the rows that each tree drew."""

import pickle

import dask.array
import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
from samples import arrays, mixed, orders, outputs
from scipy.sparse import random_array

import whytree
from whytree import RandomForestClassifier, RandomForestRegressor, WhytreeError, WhytreeWarning

FIXED = {"max_features": 2, "min_samples_leaf": 2, "splitter": "best"}

pytestmark = pytest.mark.filterwarnings("ignore:no tree left out:whytree.WhytreeWarning")


def numbers(rows=200, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, X[:, 0] + random.normal(size=rows)


def reloaded(model, folder):
    model.save(folder / "m")
    return whytree.load(folder / "m")


def grown_to(forest, n_trees, *data, **settings):
    return forest.set_params(warm_start=True, n_estimators=n_trees, **settings).fit(*data)


@pytest.mark.filterwarnings("ignore:.*training never saw:whytree.WhytreeWarning")  # in the rows of no weight
@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("table", [mixed, orders])
def test_it_equals_a_cold_fit(table, kind, is_saved, tmp_path):
    X, classes, amounts = table(240)
    weights = np.minimum(np.arange(240) % 9, 2)
    data = (X, classes if kind is RandomForestClassifier else amounts, weights, np.arange(240) // 2)
    cold = kind(24, oob_score=True, max_depth=3, **FIXED).fit(*data)
    first = kind(1, max_depth=3, **FIXED).fit(*data)  # which forgets most words, and some columns' categories
    before = outputs(first, X)
    warm = grown_to(reloaded(first, tmp_path) if is_saved else first.with_names(X.columns), 5, *data)
    grown_to(warm, 24, *data, oob_score=True)

    assert arrays(warm) == arrays(cold) and warm.model_.schema == cold.model_.schema
    assert warm.oob_score_ == cold.oob_score_ and (outputs(warm, X) == outputs(cold, X)).all()
    assert all(map(np.array_equal, warm.estimators_samples_, cold.estimators_samples_))
    assert (outputs(first, X) == before).all()
    if kind is RandomForestRegressor:
        assert (warm.predict_interval(X) == cold.predict_interval(X)).all()


def test_a_sparse_matrix_gives_what_a_cold_fit_does():
    X = random_array((300, 4000), density=0.004, rng=0, format="csr")
    y = X[:, :1000].sum(axis=1) > 2
    cold = RandomForestClassifier(20, oob_score=True, **FIXED).fit(X, y)
    warm = grown_to(RandomForestClassifier(8, **FIXED).fit(X, y), 20, X, y, oob_score=True)
    assert arrays(warm) == arrays(cold) and warm.oob_score_ == cold.oob_score_
    np.testing.assert_allclose(warm.to_sklearn().predict_proba(X), cold.predict_proba(X))


def test_the_first_choices_stand_until_they_are_overruled():
    X, y = numbers(1500)
    forest = RandomForestRegressor(30).fit(X, y)
    chosen = forest.model_.chosen
    product = X.prod(axis=1)
    assert RandomForestRegressor(40).fit(X, product).model_.chosen != chosen
    assert grown_to(forest, 40, X, product).model_.chosen == chosen
    grown_to(forest, 41, X, y, min_samples_leaf=700)
    assert forest.mixture_[-1]["min_samples_leaf"] == 700 and forest[40].get_n_leaves() == 1 < forest[39].get_n_leaves()


@pytest.mark.filterwarnings("ignore:.*training never saw:whytree.WhytreeWarning")
@pytest.mark.parametrize("n_old", [4, 62, 70])
def test_another_tables_categories_are_learned_and_old_answers_stay(n_old, tmp_path):
    def towns(numbers):
        return pl.DataFrame({"town": [None if number == 3 else f"t{number}" for number in numbers.tolist()]})

    old, new = np.arange(10 * n_old) % n_old, np.arange(400) % 8 - 4  # the new names sort first
    everywhere = towns(np.arange(-5, n_old))
    forest = RandomForestRegressor(6, bootstrap=False).fit(towns(old), np.sin(old))
    before = forest.apply(everywhere)
    forest = reloaded(grown_to(forest, 7, towns(new), new), tmp_path)
    assert (forest.apply(everywhere)[:, :6] == before).all()
    np.testing.assert_allclose(forest[6].predict(towns(new)), new)


def test_another_tables_words_and_dates_leave_old_answers_alone(tmp_path):
    X, y, _ = orders(300)
    forest = RandomForestClassifier(4, **FIXED).fit(X, y)
    before = forest.apply(X)
    other, answers, _ = orders(60, 1)
    forest = reloaded(grown_to(forest, 8, other[:, ::-1], answers), tmp_path)
    assert (forest.apply(X)[:, :4] == before).all()


def test_old_splits_on_blanks_survive_a_table_with_none():
    X, y = numbers()
    gappy = np.where(y[:, None] > 0, np.nan, X)
    forest = RandomForestRegressor(3).fit(gappy, y)
    before = forest.apply(gappy)
    assert (grown_to(forest, 4, X, y).apply(gappy)[:, :3] == before).all()


@pytest.mark.parametrize("is_saved", [False, True])
def test_trees_that_may_have_seen_a_row_do_not_judge_it(is_saved, tmp_path):
    X, _ = numbers(300)
    noise = np.random.default_rng(1).random(300) < 0.5
    forest = RandomForestClassifier(40, **FIXED).fit(X, noise)
    forest = reloaded(forest, tmp_path) if is_saved else forest
    with pytest.warns(
        WhytreeWarning, match="40 old trees learned from, so the out-of-bag score is that of the other 10"
    ):
        grown_to(forest, 50, X[::-1], noise[::-1], oob_score=True)
    assert forest.oob_score_ < 0.6 and forest.model_.calibration is None
    grown_to(forest, 51, X, noise, oob_score=False)
    assert forest.evaluate(X, noise).to_dict()["accuracy"] < 0.6


def test_trees_with_other_seeds_and_samples_still_judge():
    X, y = numbers()
    forest = RandomForestRegressor(10, max_samples=0.3).fit(X, y)
    grown_to(forest, 20, X, y, random_state=5, max_samples=None, oob_score=True)
    left_out = np.array([~np.isin(np.arange(200), sample) for sample in forest.estimators_samples_])
    votes = np.array([tree.predict(X) for tree in forest])
    assert [len(sample) for sample in forest.estimators_samples_] == [60] * 10 + [200] * 10
    np.testing.assert_allclose(forest.oob_prediction_, (votes * left_out).sum(axis=0) / left_out.sum(axis=0))


def test_the_same_number_of_trees_is_a_note_and_can_add_a_score():
    X, y = numbers()
    forest = RandomForestRegressor(20, **FIXED).fit(X, y)
    before = arrays(forest)
    with pytest.warns(WhytreeWarning, match="adds no trees|left as it was") as notes:
        assert not hasattr(grown_to(forest, 20, X + 1, y, oob_score=True), "oob_score_")
        grown_to(forest, 20, X, y, random_state=9)
    assert len(notes) == 3 and arrays(forest) == before
    assert forest.oob_score_ == RandomForestRegressor(20, oob_score=True, **FIXED).fit(X, y).oob_score_


def test_a_later_table_may_lack_a_class_but_not_add_one():
    X, y = np.arange(60.0)[:, None], np.repeat(["a", "b", "c"], 20)
    forest = grown_to(RandomForestClassifier(2).fit(X, y), 4, X[20:], y[20:])
    assert forest.classes_.tolist() == ["a", "b", "c"] and forest[3].predict(X[[25, 55]]).tolist() == ["b", "c"]
    with pytest.raises(WhytreeError, match='never vote for "d"'):
        grown_to(forest, 5, X, np.repeat(["a", "b", "d"], 20))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_estimators": 2}, "fewer than the 3 trees"),
        ({"criterion": "absolute_error"}, "cannot change criterion"),
        ({"monotonic_cst": [1, 0, 0]}, "cannot change monotonic_cst"),
    ],
)
def test_what_the_old_trees_cannot_be_part_of_is_refused(change, message):
    forest = RandomForestRegressor(3).fit(*numbers())
    with pytest.raises(WhytreeError, match=message):
        forest.set_params(**{"warm_start": True, "n_estimators": 4} | change).fit(*numbers())
    assert len(forest) == 3


def test_a_dask_table_is_refused():
    with pytest.raises(WhytreeError, match="warm_start is not supported on a cluster"):
        RandomForestRegressor(warm_start=True).fit(*map(dask.array.from_array, numbers()))


def test_an_imported_forest_has_no_draws_to_go_on():
    forest = whytree.from_sklearn(sklearn.ensemble.RandomForestRegressor(2).fit(*numbers()))
    assert not hasattr(forest, "estimators_samples_")
    with pytest.raises(WhytreeError, match="from scikit-learn"):
        grown_to(forest, 3, *numbers())


@pytest.mark.parametrize("case", ["plain", "whole", "weights", "groups", "copies"])
def test_each_trees_sample_is_what_its_leaves_hold(case, tmp_path):
    X, y = (np.repeat(each, 2 if case == "copies" else 1, axis=0) for each in numbers())
    weights = np.arange(200) % 3 if case == "weights" else np.ones(len(y))
    given = {"weights": {"sample_weight": weights}, "groups": {"groups": np.arange(200) % 37}}.get(case, {})
    forest = RandomForestRegressor(4, bootstrap=case != "whole", max_depth=4).fit(X, y, **given)
    samples = pickle.loads(pickle.dumps(forest)).estimators_samples_
    for tree, sample in zip(forest, samples, strict=True):
        assert weights[sample].all()
        np.testing.assert_allclose(weights[sample] @ tree.decision_path(X[sample]), tree.tree_.weighted_n_node_samples)

    loaded = reloaded(forest, tmp_path)
    if case in ("plain", "whole"):
        assert all(map(np.array_equal, loaded.estimators_samples_, samples))
    else:
        assert not hasattr(loaded, "estimators_samples_")
