"""Models brought in from scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import shap
from samples import outputs
from sklearn import ensemble, linear_model, pipeline, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import whytree

SOURCES = [
    tree.DecisionTreeClassifier(),
    tree.DecisionTreeClassifier(max_leaf_nodes=9, class_weight="balanced"),
    tree.DecisionTreeRegressor(ccp_alpha=0.01),
    tree.ExtraTreeClassifier(criterion="log_loss"),
    ensemble.RandomForestClassifier(8, class_weight="balanced_subsample"),
    ensemble.RandomForestRegressor(8, max_samples=0.5, min_samples_leaf=3),
    ensemble.ExtraTreesClassifier(8, max_depth=6),
    ensemble.ExtraTreesRegressor(8),
]


def table(rows, seed):
    random = np.random.default_rng(seed)
    X = np.column_stack(
        [random.normal(size=(rows, 2)) * [1, 1e-5], random.integers(0, 9, rows), 1.7e9 + random.integers(0, 2000, rows)]
    )
    X[random.random(rows) < 0.2, 0] = np.nan
    return X, np.nan_to_num(X[:, 0], nan=3) + X[:, 1] * 1e5 + X[:, 2] / 3 + (X[:, 3] - 1.7e9) / 900 + random.normal(
        size=rows
    )


@pytest.fixture(params=SOURCES, ids=lambda source: type(source).__name__)
def pair(request):
    X, y = table(300, 0)
    y = np.array(["a", "b", "c"])[np.digitize(y, [2, 4])] if "Classifier" in type(request.param).__name__ else y
    source = request.param.set_params(random_state=0).fit(X, y)
    return source, whytree.from_sklearn(source), X, y


def test_it_predicts_the_same_on_blanks_and_next_to_every_threshold(pair, tmp_path):
    source, model, X, _ = pair
    first, rows = getattr(source, "estimators_", [source])[0], [table(300, 1)[0], np.where(np.eye(4), np.nan, X[:4])]
    reaching = first.decision_path(X).toarray().argmax(axis=0)
    for node in np.flatnonzero((first.tree_.children_left >= 0) & np.isfinite(first.tree_.threshold)):
        near = np.float32(first.tree_.threshold[node])
        steps = np.array(
            [np.nextafter(near, -np.inf, dtype=np.float32), near, np.nextafter(near, np.inf, dtype=np.float32)], float
        )
        edges = np.array([*steps, *(steps[1:] + steps[:-1]) / 2, first.tree_.threshold[node]])
        rows.append(np.tile(X[reaching[node]], (18, 1)))
        rows[-1][:, first.tree_.feature[node]] = [*edges, *np.nextafter(edges, np.inf), *np.nextafter(edges, -np.inf)]
    rows = np.vstack(rows)
    model.save(tmp_path / "m")
    for own in (model, whytree.load(tmp_path / "m")):
        assert outputs(own, rows).tobytes() == outputs(source, rows).tobytes()
        np.testing.assert_array_equal(own.predict(rows), source.predict(rows), strict=True)


def test_its_shap_values_are_the_shap_packages(pair):
    source, model, X, _ = pair
    X = X[:40] * [1, 1, 1, 0] + [
        0,
        0,
        0,
        1.6e9,
    ]  # at a threshold of the last column, that package is itself a float32 out
    explainer = shap.TreeExplainer(source)
    np.testing.assert_allclose(model.shap_values(X), explainer.shap_values(X), atol=1e-9)
    np.testing.assert_allclose(model.expected_value_, explainer.expected_value, atol=1e-9)


def test_it_explains_itself_and_knows_its_training_rows(pair, tmp_path):
    source, model, X, y = pair
    assert not [
        caution for each in model.explain(X[:20] * 2) for caution in each.cautions if caution.kind == "out of range"
    ]
    for change in model.what_if(X[1]):
        row = [change.changes.get(f"x{place}", value) for place, value in enumerate(X[1])]
        assert source.predict([row])[0] == change.prediction
        assert row[2] == int(row[2]) or "Extra" in type(source).__name__  # random cuts cannot show that it was whole
    assert model.importance(X, y).source != "held-out" == model.importance(table(300, 1)[0], y).source
    model.report(tmp_path / "r.html", X, y)
    assert "would flatter" in (tmp_path / "r.html").read_text("utf-8")


def test_names_and_counts_carry_over():
    X = pd.DataFrame({"age": [20, 30, 40, 50, 60], "pay": 1})
    source = tree.DecisionTreeClassifier(max_depth=1).fit(X, [0, 0, 1, 1, 0])
    explanation = whytree.from_sklearn(source).explain({"pay": 1, "age": 45})[0]
    assert (explanation.reasons[0].column, explanation.agreeing, explanation.out_of) == ("age", 2, 3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (ensemble.GradientBoostingRegressor(), "not a GradientBoostingRegressor"),
        (pipeline.make_pipeline(linear_model.Ridge()), "pass its last step"),
        (whytree.DecisionTreeRegressor(), "whytree's already"),
        (tree.DecisionTreeClassifier(), "multi-output"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(source, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        whytree.from_sklearn(source.fit([[0], [1]], np.eye(2) if message == "multi-output" else [0, 1]))
    with pytest.raises(NotFittedError):
        whytree.from_sklearn(ensemble.RandomForestClassifier())


def test_durations_count_as_scikit_learn_counts_them():
    X, y = pd.DataFrame({"wait": pd.to_timedelta(np.arange(100), "D").as_unit("us")}), np.arange(100) > 49
    assert (whytree.from_sklearn(tree.DecisionTreeClassifier().fit(X, y)).predict(X) == y).all()


def test_an_imported_trees_rules_read_dates_as_it_does():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=6)})
    model = whytree.from_sklearn(tree.DecisionTreeClassifier().fit(X, [0, 0, 0, 1, 1, 1]))
    assert model.rules().predict(X).tolist() == model.predict(X).tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.skipif("categorical_features" not in tree.DecisionTreeClassifier().get_params(), reason="from 1.10")
@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, ensemble.RandomForestClassifier])
def test_scikit_learns_own_splits_on_categories_are_refused(kind):
    fitted = kind(categorical_features=[0]).fit(np.arange(12)[:, None] % 4, np.arange(12) % 2)
    with pytest.raises(whytree.WhytreeError, match="cannot carry over categorical_features"):
        whytree.from_sklearn(fitted)


def test_extra_columns_change_nothing():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    fitted = tree.DecisionTreeClassifier().fit(X, X["a"] > X["b"])
    extra = X.assign(day=pd.date_range("2024-01-01", periods=100), wait=pd.Timedelta(1), name="text")
    model = whytree.from_sklearn(fitted)
    assert (model.predict(extra) == fitted.predict(X)).all()
    assert model.what_if(extra[:1])[0].changes == model.what_if(X[:1])[0].changes


@pytest.mark.parametrize(
    "source",
    [
        tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
        ensemble.RandomForestRegressor(4, criterion="poisson", max_depth=4),
        tree.DecisionTreeRegressor(monotonic_cst=np.array([1, 0, -1]), max_depth=4),
        ensemble.RandomForestClassifier(4, monotonic_cst=[1, 0, -1], max_depth=4),
    ],
)
def test_other_losses_and_constraints_carry_over(source, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y = random.poisson(np.exp(X[:, 0] - X[:, 2] / 2))
    source.set_params(random_state=0).fit(X, y > 1 if is_classifier(source) else y)
    whytree.from_sklearn(source).save(tmp_path / "m")
    model = whytree.load(tmp_path / "m")
    assert outputs(model, X * 0.9).tobytes() == outputs(source, X * 0.9).tobytes()
    assert model.criterion == source.criterion and np.array_equal(model.monotonic_cst, source.monotonic_cst)
    if source.monotonic_cst is None:
        np.testing.assert_allclose(model.feature_importances_, source.feature_importances_)
