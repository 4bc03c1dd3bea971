"""Each library's forest, at settings as near to equal as it allows, or at its defaults."""

from collections.abc import Callable

import numpy as np

THREADS, TREES = 2, 100

# A maker takes whether the target is a class, the number of columns, and whether settings are to be equal. It gives an
# object with fit and predict, or None if the library cannot do that task.
Maker = Callable[[bool, int, bool], object]


def _tried(classify: bool, columns: int) -> int:
    return max(1, int(columns**0.5) if classify else columns // 3)


def _scikit_style(module, classify, columns, equal, **more):
    settings = {"n_estimators": TREES, "max_features": _tried(classify, columns), "min_samples_leaf": 1, **more}
    kind = module.RandomForestClassifier if classify else module.RandomForestRegressor
    return kind(n_jobs=THREADS, random_state=0, **settings if equal else {})


def whytree(classify, columns, equal):
    import whytree

    return _scikit_style(whytree, classify, columns, equal, splitter="best", **{"voting": "soft"} if classify else {})


def sklearn(classify, columns, equal):
    from sklearn import ensemble

    return _scikit_style(ensemble, classify, columns, equal)


def intelex(classify, columns, equal):
    from sklearnex import ensemble  # with Gini, its default: given entropy it would run scikit-learn's code

    return _scikit_style(ensemble, classify, columns, equal)


def aoclda(classify, columns, equal):
    from aoclda.decision_forest import decision_forest

    # It classifies only, and no deeper than 29 levels.
    return decision_forest(n_trees=TREES, seed=0, histogram=True, features_selection="sqrt") if classify else None


def fastforest(classify, columns, equal):
    import fastforest

    # It still judges a split on a sample of the node's rows. That is its design, and without it it is far slower.
    settings = {
        "n_trees": TREES,
        "min_node_size": 2,
        "replacement": True,
        "bootstrap_fraction": 1.0,
        "bootstrap_max": 10**6,
        "max_features": "sqrt" if classify else 1 / 3,
    }
    return (fastforest.FastForestClassifier if classify else fastforest.FastForest)(seed=0, **settings if equal else {})


class Ydf:
    def __init__(self, classify, columns, equal):
        import ydf

        ydf.verbose(0)
        settings = {
            "num_trees": TREES,
            "max_depth": -1,
            "min_examples": 1,
            "num_candidate_attributes": _tried(classify, columns),
            "winner_take_all": False,
            "compute_oob_performances": False,
        }
        task = ydf.Task.CLASSIFICATION if classify else ydf.Task.REGRESSION
        self.classify = classify
        self.learner = ydf.RandomForestLearner(label="y", task=task, num_threads=THREADS, **settings if equal else {})

    def fit(self, X, y):
        self.model = self.learner.train({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})

    def predict(self, X):
        values = self.model.predict({f"x{j}": column for j, column in enumerate(X.T)}, num_threads=THREADS)
        if not self.classify:
            return values
        places = (values > 0.5).astype(int) if values.ndim == 1 else values.argmax(axis=1)
        return np.array(self.model.label_classes()).astype(int)[places]


def catboost(classify, columns, equal):
    """Boosting and no forest, so it is timed only at its defaults, and only if it is named."""
    import catboost

    kind = catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor
    return None if equal else kind(thread_count=THREADS, verbose=False, allow_writing_files=False)


MAKERS: dict[str, Maker] = {
    "whytree": whytree,
    "sklearn": sklearn,
    "intelex": intelex,
    "aoclda": aoclda,
    "ydf": Ydf,
    "fastforest": fastforest,
    "catboost": catboost,
}
