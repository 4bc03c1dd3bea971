"""Trees and forests on sparse matrices, for rest.py to time beside scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder

import whytree

PLAIN = {"max_features": "sqrt", "min_samples_leaf": 1, "splitter": "best", "voting": "soft"}
WORDS_IN_A_TEXT = 80  # on average, counting repeats
TELLING_SHARE = 0.1  # of the words, which bear on the class
N_CATEGORICAL = 12  # columns before they are spelled out


def zipf(random: np.random.Generator, n_values: int, count: int) -> np.ndarray:
    """Draws from 0 to n_values - 1, each as likely as one over its rank, in an order that says nothing of the ranks."""
    chances = 1 / np.arange(1, n_values + 1)
    return random.permutation(n_values)[random.choice(n_values, count, p=chances / chances.sum())]


def classes_from(scores: np.ndarray, random: np.random.Generator) -> np.ndarray:
    noisy = scores + 0.3 * scores.std() * random.normal(size=len(scores))
    return (noisy > np.median(noisy)).astype(int)


def tf_idf(rows: int, columns: int, seed: int = 0) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Texts whose words follow Zipf's law, and two classes that many of the words bear on."""
    random = np.random.default_rng(seed)
    lengths = 1 + random.gamma(2, WORDS_IN_A_TEXT / 2, rows).astype(int)
    words = zipf(random, columns, lengths.sum())
    counts = sparse.csr_matrix((np.ones(len(words)), (np.repeat(np.arange(rows), lengths), words)), (rows, columns))
    X = TfidfTransformer().fit_transform(counts)
    return X, classes_from(X @ (random.normal(size=columns) * (random.random(columns) < TELLING_SHARE)), random)


def one_hot(rows: int, columns: int, seed: int = 0, numeric: int = 0) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Categories of a few to very many values, spelled out, and then so many columns of numbers."""
    random = np.random.default_rng(seed)
    shares = 2.0 ** np.arange(N_CATEGORICAL)
    sizes = np.maximum(2, (columns - numeric) * shares / shares.sum()).astype(int)
    codes = np.column_stack([zipf(random, size, rows) for size in sizes])
    spelled_out = OneHotEncoder(categories=[np.arange(size) for size in sizes]).fit_transform(codes)
    X = sparse.hstack([spelled_out, sparse.csr_matrix(random.normal(size=(rows, numeric)))], "csr")
    return X, classes_from(X @ random.normal(size=X.shape[1]), random)


def one_hot_and_numbers(rows: int, columns: int, seed: int = 0) -> tuple[sparse.csr_matrix, np.ndarray]:
    return one_hot(rows, columns, seed, numeric=4)


MATRICES = {"TF-IDF": tf_idf, "one-hot": one_hot, "one-hot and numbers": one_hot_and_numbers}


def pairs(trees: int, n_jobs: int) -> dict[str, tuple]:
    """By name, our estimator and scikit-learn's at equal settings."""
    shared = {"criterion": "gini", "random_state": 0}
    return {
        "tree": (
            whytree.DecisionTreeClassifier(prune=False, n_jobs=n_jobs, **shared),
            tree.DecisionTreeClassifier(**shared),
        ),
        "forest": (
            whytree.RandomForestClassifier(trees, n_jobs=n_jobs, **PLAIN, **shared),
            ensemble.RandomForestClassifier(trees, n_jobs=n_jobs, **shared),
        ),
    }


def races(rows: int, columns: int, trees: int = 20, n_jobs: int = -1) -> Iterator[tuple]:
    """What is timed, with our function and scikit-learn's. A model's fit must be run before its predictions."""
    for kind, make in MATRICES.items():
        X, y = make(2 * rows, columns)
        for name, (ours, theirs) in pairs(trees, n_jobs).items():
            for what, method, arguments in (
                ("fit", "fit", (X[:rows], y[:rows])),
                ("predict", "predict", (X[rows:],)),
                ("one row", "predict", (X[rows : rows + 1],)),
            ):
                calls = [partial(getattr(model, method), *arguments) for model in (ours, theirs)]
                yield f"{kind} {rows:,} x {columns:,}, {name}: {what}", *calls
