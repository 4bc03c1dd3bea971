"""Time forests and trees on dates and on prose, beside making those columns by hand."""

import argparse
import multiprocessing
import tempfile
import warnings
from pathlib import Path

import by_hand
import numpy as np
import polars as pl
import tables
from rest import process, seconds
from scipy.sparse import hstack
from sklearn import ensemble
from sklearn.feature_extraction.text import CountVectorizer
from speed import peak_memory

import whytree

MANY_TEXTS = 20_000


def sales(rows: int) -> tables.Data:
    """Five years of rows in order of time, with a trend, a season, a week and a day, and five other columns."""
    random = np.random.default_rng(rows)
    minutes = np.sort(random.integers(0, 5 * 365 * 1440, rows))
    days = minutes / 1440
    X = pl.DataFrame(random.normal(size=(rows, 5)))
    y = days / 900 + np.sin(days * 2 * np.pi / 365) + (days % 7 < 2) + (minutes % 1440 > 1000) + X[:, 0].to_numpy()
    when = np.datetime64("2019-01-01", "us") + minutes * np.timedelta64(1, "m")
    return tables.Data(X.with_columns(when=when), y + random.normal(size=rows), classify=False)


def letters(rows: int, length: int = 60, n_words: int = 50_000) -> tables.Data:
    """Texts whose words follow Zipf's law, and two classes that one word in twenty bears on."""
    random = np.random.default_rng(rows)
    names = np.array(["".join(chr(97 + int(digit)) for digit in f"{number:02}") for number in range(n_words)], object)
    effects = random.normal(size=n_words) * (random.random(n_words) < 0.05)
    picks = [(n_words ** random.random(size)).astype(int) - 1 for size in random.geometric(1 / length, rows) + 3]
    signal = np.array([effects[np.unique(words)].sum() for words in picks]) + 0.5 * random.normal(size=rows)
    texts = [" ".join(names[words]).capitalize() + "." for words in picks]
    return tables.Data(pl.DataFrame({"text": texts}), (signal > np.median(signal)).astype(int), classify=True)


def time_dates(name: str, data: tables.Data) -> None:
    parts = by_hand.with_date_parts(data.X)
    figures = []
    for forest in (True, False):
        ours, theirs = data.model(forest), data.model(forest)
        fits = [seconds(lambda m=model, X=X: m.fit(X, data.y)) for model, X in ((ours, data.X), (theirs, parts))]
        walks = [seconds(lambda m=model, X=X: m.predict(X)) for model, X in ((ours, data.X), (theirs, parts))]
        figures.append(f"{fits[0]:8.2f}{fits[0] / fits[1]:7.2f}{walks[0]:9.3f}{walks[0] / walks[1]:7.2f}")
    print(f"{name:20}" + "  ".join(figures), flush=True)


def time_words(name: str, data: tables.Data) -> None:
    prose = by_hand.prose_column(data.X)
    texts = data.X[prose].fill_null("").to_list()
    others = tables.Data(data.X.drop(prose), data.y, True).as_numbers() if data.X.width > 1 else None
    counter = CountVectorizer(binary=True, min_df=6)
    # On a large table scikit-learn would take many minutes, so it grows a tenth of its trees and their time is scaled.
    scale = 10 if len(texts) > MANY_TEXTS else 1
    theirs = ensemble.RandomForestClassifier(100 // scale, n_jobs=-1)

    def with_others(words):
        return words if others is None else hstack([words, others], format="csr")

    forest, tree = data.model(forest=True), data.model(forest=False)
    fit = seconds(lambda: forest.fit(data.X, data.y))
    matrix = with_others(counter.fit_transform(texts))
    their_fit = seconds(lambda: with_others(counter.fit_transform(texts)))
    their_fit += scale * seconds(lambda: theirs.fit(matrix, data.y))
    walk = seconds(lambda: forest.predict(data.X))
    their_walk = seconds(lambda: with_others(counter.transform(texts)))
    their_walk += scale * seconds(lambda: theirs.predict(matrix))
    one_row = seconds(lambda: forest.predict(data.X[:1]), repeats=50)
    of_tree = seconds(lambda: tree.fit(data.X, data.y))
    figures = f"{fit:8.2f}{their_fit / fit:7.1f}x{walk:9.3f}{their_walk / walk:7.1f}x{one_row * 1e3:9.2f}{of_tree:9.2f}"
    print(f"{name:20}{figures}", flush=True)


def memory_of_words(rows: int) -> str:
    data = letters(rows)
    data.model(forest=True).fit(data.X[:500], data.y[:500])
    with peak_memory(result := {}):
        model = data.model(forest=True).fit(data.X, data.y).model_
    of_model = sum(array.nbytes for packed in model.packs for array in packed) / 2**20
    size = f"{data.X.estimated_size('mb'):.0f} MB of text, {model.features.n_sparse:,} words in use"
    return f"{rows:,} texts ({size}): {result['megabytes'] - of_model:.0f} MB at the peak, besides the model"


def time_command(name: str, data: tables.Data) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "t.csv"
        data.X.with_columns(y=data.y).write_csv(path)
        fit = process("-m", "whytree", "fit", str(path), "--target", "y", "--forest")
        print(f"whytree fit --forest, {name}: {seconds(fit, repeats=1):.1f} s", flush=True)


def real_tables(folder: Path | None, kind: str) -> dict[str, tables.Data]:
    if folder is None:
        return {}
    return {name: tables.load(name, folder.parent / kind) for name in tables.names(folder.parent / kind)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="a folder of tables, with dated and worded beside it")
    parser.add_argument("--small", action="store_true", help="a tenth of the synthetic rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    n_dated, n_texts = (100_000, 10_000) if options.small else (1_000_000, 100_000)
    dated = {"1,000 rows": sales(1000)} | real_tables(options.folder, "dated") | {f"{n_dated:,} rows": sales(n_dated)}
    worded = (
        {"500 texts": letters(500)} | real_tables(options.folder, "worded") | {f"{n_texts:,} texts": letters(n_texts)}
    )
    for data in (dated["1,000 rows"], worded["500 texts"]):  # no row should pay for compiling
        for forest in (True, False):
            data.model(forest).fit(data.X, data.y).predict(data.X)

    print(
        "Seconds to fit and to predict, each with its multiple of the time with parts made by hand: forest, then tree"
    )
    for name, data in dated.items():
        time_dates(name, data)
    print("\nA forest's seconds to fit and to predict, each with its speed-up on CountVectorizer and scikit-learn;")
    print("its milliseconds for one row; and a tree's seconds to fit")
    for name, data in worded.items():
        time_words(name, data)
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        print(fresh.apply(memory_of_words, (n_texts,)))
    for name, data in (dated.popitem(), worded.popitem()):
        time_command(name, data)


if __name__ == "__main__":
    main()
