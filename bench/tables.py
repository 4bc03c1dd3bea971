"""The tables that the benchmarks run on: a folder of real ones, or seeded synthetic ones."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import whytree

# name: rows, columns, classes (0 for a numeric target)
SYNTHETIC = {
    "synthetic-small": (1_000, 12, 2),
    "synthetic-wide": (3_000, 500, 2),
    "synthetic-classes": (30_000, 20, 10),
    "synthetic-numbers": (30_000, 12, 0),
    "synthetic-large": (500_000, 20, 2),
}
ONLY_BY_NAME = {"synthetic-million": (1_250_000, 28, 2)}  # of which four fifths are learned from


@dataclass(frozen=True)
class Data:
    X: pl.DataFrame
    y: np.ndarray
    classify: bool

    def folds(self, count: int = 5) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.y)) % count

    def model(self, forest: bool, **settings):
        """A whytree estimator for this task."""
        kind = ("RandomForest" if forest else "DecisionTree") + ("Classifier" if self.classify else "Regressor")
        return getattr(whytree, kind)(**settings)

    def as_numbers(self) -> np.ndarray:
        """What every library can take: alphabetical codes for text, and the median for a blank."""
        codes = self.X.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64)
        return codes.select(pl.all().fill_null(pl.all().median()).fill_null(0)).to_numpy(order="c")


def losses(model, X, y: np.ndarray, classify: bool) -> tuple[float, float]:
    """The error rate and the Brier score summed over classes, or 1 − R² for both."""
    if not classify:
        return (1 - model.score(X, y),) * 2
    shares, truth = model.predict_proba(X), model.classes_ == y[:, None]
    brier = ((shares - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)
    return np.mean(model.classes_[shares.argmax(axis=1)] != y), brier.mean()


def index(folder: Path) -> dict[str, dict[str, str]]:
    with open(folder / "index.csv", encoding="utf-8") as stream:
        return {row["name"]: row for row in csv.DictReader(stream)}


def names(folder: Path | None) -> list[str]:
    return list(index(folder) if folder else SYNTHETIC)


def load(name: str, folder: Path | None) -> Data:
    if shape := (SYNTHETIC | ONLY_BY_NAME).get(name):
        return synthetic(*shape)
    entry, table = index(folder)[name], pl.read_parquet(folder / f"{name}.parquet")
    classify, y = entry["task"] == "classification", table[entry["target"]].to_numpy()
    y = np.unique(y, return_inverse=True)[1] if classify else y.astype(float)
    return Data(table.drop(entry["target"]).with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)), y, classify)


def synthetic(rows: int, columns: int, classes: int) -> Data:
    random = np.random.default_rng(rows + columns)
    X = random.normal(size=(rows, columns))
    X[:, 1::3] = np.round(X[:, 1::3] * 3)
    signal = X[:, 0] + X[:, 1] * X[:, 2] / 3 + np.sin(2 * X[:, 3]) + 0.4 * random.normal(size=rows)
    y = np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal) if classes else signal
    return Data(pl.DataFrame(X), y, classes > 0)
