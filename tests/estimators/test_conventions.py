"""The estimators behave as scikit-learn's users expect."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from samples import ESTIMATORS, arrays, fitted, mixed, outputs, rows_by_node
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import partial_dependence
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import whytree
from whytree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    WhytreeError,
)


def excused(estimator):
    checks = [f"check_sample_weight_equivalence_on_{data}_data" for data in ("dense", "sparse")]
    return dict.fromkeys(checks, "a bootstrap draws from rows") if hasattr(estimator, "bootstrap") else {}


@parametrize_with_checks(
    [DecisionTreeClassifier(), DecisionTreeRegressor(), RandomForestClassifier(10), RandomForestRegressor(10)],
    expected_failed_checks=excused,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_parameter_of_scikit_learns_is_accepted(kind):
    theirs = getattr(sklearn.ensemble if "Forest" in kind.__name__ else sklearn.tree, kind.__name__)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(kind).parameters)
    assert kind(**theirs().get_params()).fit([[0], [1]] * 9, [0, 1] * 9).predict([[1]]) == [1]


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        (DecisionTreeRegressor, {"criterion": "gini"}),
        (RandomForestClassifier, {"criterion": "absolute_error"}),
        (RandomForestClassifier, {"warm_start": "yes"}),
        (DecisionTreeClassifier, {"class_weight": "balanced_subsample"}),
        (RandomForestClassifier, {"n_estimators": 0}),
        (RandomForestClassifier, {"oob_score": True, "bootstrap": False}),
        (DecisionTreeClassifier, {"max_depth": 2.5}),
        (DecisionTreeClassifier, {"max_features": "auto"}),
        (DecisionTreeClassifier, {"prune": "no"}),
        (DecisionTreeClassifier, {"n_jobs": 0}),
        (DecisionTreeClassifier, {"ccp_alpha": float("nan")}),
    ],
)
def test_an_option_that_we_lack_is_refused_by_name(kind, option):
    with pytest.raises(WhytreeError, match=next(iter(option))):
        kind(**option).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_clone_and_pickle(kind):
    model, X, y = fitted(kind)
    assert arrays(clone(model).fit(X, y)) == arrays(model)
    np.testing.assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), outputs(model, X))


def test_a_grid_search_over_a_pipeline_on_a_raw_table():
    X, y, _ = mixed(600)
    grid = {"decisiontreeclassifier__max_depth": np.array([1, 3])}
    search = GridSearchCV(make_pipeline(DecisionTreeClassifier()), grid, cv=3).fit(X.drop("town").to_pandas(), y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_estimator_[-1].get_depth() == search.best_params_["decisiontreeclassifier__max_depth"]


def test_sparse_input_from_a_one_hot_encoder():
    X, y = [["a"], ["b"], ["c"]] * 20, [0, 1, 0] * 20
    assert make_pipeline(OneHotEncoder(), RandomForestClassifier(5)).fit(X, y).predict(X).tolist() == y


def test_the_out_of_bag_score_can_be_any_metric():
    model, _, y = fitted(RandomForestClassifier, n_estimators=40, oob_score=balanced_accuracy_score)
    assert model.oob_score_ == balanced_accuracy_score(y, model.classes_[model.oob_decision_function_.argmax(axis=1)])


def test_fitting_again_forgets_the_last_fit():
    model, _, _ = fitted(RandomForestClassifier, oob_score=True)
    model.set_params(oob_score=False).fit([[0], [1]], [0, 1])
    assert not hasattr(model, "oob_score_")
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("y", [[3, 7], [True, False], ["no", "yes"], [1.0, 2.0], np.array([1, 2], np.uint8)])
def test_predictions_are_the_labels_given(y):
    model = DecisionTreeClassifier().fit([[0], [1]], y)
    predicted = model.predict([[0], [1]]).tolist()
    assert [(type(p), p) for p in predicted] == [(type(label), label) for label in np.asarray(y).tolist()]
    assert model.score([[0], [1]], y) == 1
    assert model.score([[0], [1]], y[::-1]) == 0


def test_a_forests_trees_and_paths_are_at_hand():
    forest, X, _ = fitted(RandomForestClassifier)
    trees, (paths, starts) = forest.estimators_, forest.decision_path(X)
    np.testing.assert_allclose(np.mean([tree.predict_proba(X) for tree in trees], axis=0), forest.uncalibrated_proba(X))
    reached = rows_by_node(forest, X, 3)
    expected = np.column_stack([reached[node] for node in sorted(reached)])
    assert (paths[:, starts[3] : starts[4]].toarray() == expected).all()
    assert (trees[3].decision_path(X).toarray() == expected).all()
    assert len(forest.set_params(n_estimators=2).fit(X, X["member"].is_null()).estimators_) == 2
    with pytest.raises(AttributeError, match=r"use to_text\(\), to_svg"):
        _ = trees[0].tree_


def test_a_scikit_learn_users_pipeline_needs_only_another_import():
    X, y, _ = mixed(400)
    X = X.select("size", "count", "colour", "town").drop_nulls().to_pandas().astype({"count": float})
    y = (X["size"] + (X["colour"] == "red") > 0.5).to_numpy()
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour", "town"]), remainder="passthrough"
    )
    steps = Pipeline([("encode", encode), ("forest", RandomForestClassifier(20, class_weight="balanced"))])
    search = GridSearchCV(steps, {"forest__max_depth": [1, None]}, cv=3).fit(X, y)
    curve = partial_dependence(search, X, ["size"], grid_resolution=5)["average"][0]
    assert search.best_score_ > 0.85 and curve[0] < 0.3 < 0.7 < curve[-1]
    sparse, forest = search.best_estimator_[0].transform(X), search.best_estimator_[-1]
    assert (
        hasattr(sparse, "tocsr")
        and np.abs(forest.shap_values(sparse)[:, :, 1]).mean(axis=0).argmax() == sparse.shape[1] - 2
    )


def test_balanced_subsample_gives_each_trees_classes_the_same_weight(tmp_path):
    X, y, _ = mixed(300)
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, y)
    roots = np.array([tree.weights[0] for tree in forest.model_.trees])
    np.testing.assert_allclose(roots / roots.sum(axis=1, keepdims=True), 1 / 3, rtol=1e-9)
    forest.estimators_[0].save(tmp_path / "tree")
    assert (whytree.load(tmp_path / "tree").predict(X) == forest.estimators_[0].predict(X)).all()


def test_verbose_reports_a_long_fits_progress(capsys):
    X = np.random.default_rng(0).normal(size=(12_000, 4))
    RandomForestClassifier(max_depth=1).fit(X, X[:, 0] > 0)
    assert capsys.readouterr().err == ""
    RandomForestClassifier(max_depth=1, verbose=1).fit(X, X[:, 0] > 0)
    assert "Growing trees: 100%" in capsys.readouterr().err


def test_an_encoders_names_can_be_given_to_the_model():
    X, y = [["a"], ["b"], ["c"]] * 20, [0, 1, 0] * 20
    encoder, tree = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
    named = tree.with_names(encoder.get_feature_names_out(["pet"]))
    assert "pet_b <= 0" in named.to_text() and "x1 <= 0" in tree.to_text()
    assert named.predict(encoder.transform(X)).tolist() == y
    with pytest.raises(WhytreeError, match="needs 3 different names, but was given 3, of which 2 differ"):
        tree.with_names("aab")


@pytest.mark.parametrize("chosen", [[1], ["x1"], [False, True], np.array([1])])
def test_numbers_can_be_declared_categories(chosen):
    X = np.column_stack([np.zeros(30), np.arange(30) % 3])
    model = DecisionTreeClassifier(categorical_features=chosen).fit(X, X[:, 1] == 1)
    assert "├─ x1 is 1 → true" in model.to_text() and model.predict(X[1:2]) == [True]
    with pytest.raises(WhytreeError, match=r"categorical_features=\[2\] must be"):
        DecisionTreeClassifier(categorical_features=[2]).fit(X, X[:, 1] == 1)


def test_a_balanced_tree_with_row_weights_is_scikit_learns():
    random = np.random.default_rng(0)
    X, y = random.random((200, 3)).round(3), random.random(200) < 0.3
    weights = random.integers(1, 4, 200) * (1 + 2 * y)
    settings = {"class_weight": "balanced", "max_depth": 2, "criterion": "gini"}
    ours = DecisionTreeClassifier(**settings, prune=False).fit(X, y, weights)
    theirs = sklearn.tree.DecisionTreeClassifier(**settings).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_groups_for_a_splitter_pass_by_under_metadata_routing():
    X, y, groups = np.arange(60.0)[:, None], np.arange(60) % 2, np.arange(60) // 5
    expected = cross_val_score(DecisionTreeClassifier(), X, y, groups=groups, cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(DecisionTreeClassifier(), X, y, params={"groups": groups}, cv=GroupKFold(3))
        asking = GridSearchCV(DecisionTreeClassifier().set_fit_request(groups=True), {}, cv=GroupKFold(3))
        assert "group" in asking.fit(X, y, groups=groups).best_estimator_.model_.training.roles
    assert (found == expected).all()


def test_a_tree_may_draw_more_rows_than_there_are(tmp_path):
    forest = RandomForestClassifier(20, max_samples=1.5).fit(np.arange(200.0)[:, None], np.arange(200) % 2)
    forest.save(tmp_path / "m")
    assert {tree.total_weights[0] for tree in whytree.load(tmp_path / "m").model_.trees} == {300}


def test_a_forest_is_a_sequence_of_its_trees():
    forest = RandomForestClassifier(6, max_depth=2)
    assert forest and np.array([forest], object).shape == (1,)
    forest.fit([[0], [1]] * 9, [0, 1] * 9)
    assert len(forest) == 6 and list(forest) == forest.estimators_ == forest[:] and forest[-1] is forest.estimators_[5]
    assert len({tree.random_state for tree in forest}) == 6 and forest.estimator_.max_depth == 2


@pytest.mark.parametrize(("given", "tried"), [(None, 9), ("sqrt", 3), (0.5, 4), (20, 9)])
def test_a_tree_says_how_many_columns_it_tried(given, tried):
    assert DecisionTreeClassifier(max_features=given).fit(np.eye(9), np.arange(9) % 2).max_features_ == tried


def test_rows_with_no_out_of_bag_vote_are_noted():
    with pytest.warns(whytree.WhytreeWarning, match="no tree left out") as notes:
        forest = RandomForestRegressor(2, oob_score=True).fit(np.arange(50.0)[:, None], np.arange(50.0) % 7)
    assert f" {len(np.intersect1d(*forest.estimators_samples_))} rows" in str(notes[-1].message)


@pytest.mark.parametrize("error", [TypeError, WhytreeError])
def test_a_sparse_target_is_refused(error):
    with pytest.raises(error, match=r"give y.toarray"):
        DecisionTreeClassifier().fit([[0], [1]], csr_array([[0], [1]]))
