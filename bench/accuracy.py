"""Score whytree's defaults on real tables, beside its peers' recorded scores."""

import argparse
import csv
import statistics
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import real_jobs
import tables

import whytree

ALL_FOLDS_UP_TO = 12_000
TREE_PEERS = ("sklearn-tree", "rpart", "ydf-cart")
FOREST_PEERS = ("sklearn-forest", "ydf-forest", "fastforest", "sklearn-boosting", "lightgbm", "catboost")

# Forest-RI test errors in percent, as commonly quoted from Breiman, "Random Forests", Machine Learning 45 (2001).
BREIMAN = {
    "glass": 20.6,
    "breast-w": 2.9,
    "pima": 24.2,
    "sonar": 15.9,
    "vowel": 3.4,
    "ionosphere": 7.1,
    "vehicle": 25.8,
    "credit-g": 24.4,
    "segment": 2.1,
    "vote": 4.1,
    "letter": 3.5,
    "satimage": 8.6,
}


def cross_validated(data: tables.Data, forest: bool, folds: int = 5, most: int | None = None, **settings) -> dict:
    rows = []
    for fold in range(most or folds):
        held, start = data.folds(folds) == fold, time.perf_counter()
        model = data.model(forest, **settings).fit(data.X.filter(~held), data.y[~held])
        seconds, own = time.perf_counter() - start, model.model_.score
        error, brier = tables.losses(model, data.X.filter(held), data.y[held], data.classify)
        rows.append(
            (error, brier, np.nan if forest else model.get_n_leaves(), seconds, 1 - own.value if own else np.nan)
        )
    return dict(zip(("error", "brier", "leaves", "seconds", "own error"), np.mean(rows, axis=0), strict=True))


def scored(data: tables.Data, forest: bool, **settings) -> dict:
    return cross_validated(data, forest, most=None if len(data.y) <= ALL_FOLDS_UP_TO else 1, **settings)


def peer_scores(path: Path) -> dict[str, dict[str, dict]]:
    scores = defaultdict(dict)
    with open(path, encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            scores[row["peer"]][row["table"]] = {name: float(row[name]) for name in ("error", "brier", "leaves")}
    return scores


def ratio(ours: dict, theirs: dict, measure: str) -> float:
    shared = [name for name in ours if name in theirs]
    return statistics.geometric_mean((ours[name][measure] + 0.01) / (theirs[name][measure] + 0.01) for name in shared)


def compare(names: list[str], folder: Path, peers: dict, forest: bool) -> None:
    kind, rivals = ("forest", FOREST_PEERS) if forest else ("tree", TREE_PEERS)
    print(f"\n{kind:20}{'error':>8}{'Brier':>8}{'leaves':>8}{'fit s':>7}  the best peer's error and Brier")
    ours = {}
    for name in names:
        own = ours[name] = scored(tables.load(name, folder), forest, **{"oob_score": True} if forest else {})
        best = [
            min((peers[peer][name][m], peer) for peer in rivals[:3] if name in peers[peer]) for m in ("error", "brier")
        ]
        theirs = "".join(f"{loss:8.4f} {peer:15}" for loss, peer in best)
        print(
            f"{name:20}{own['error']:8.4f}{own['brier']:8.4f}{own['leaves']:8.0f}{own['seconds']:7.2f}{theirs}",
            flush=True,
        )
    each_best = {
        name: {m: min(peers[p][name][m] for p in rivals[:3] if name in peers[p]) for m in ("error", "brier")}
        for name in names
    }
    figures = ", ".join(f"{m} {ratio(ours, each_best, m):.3f}" for m in ("error", "brier"))
    print(f"{kind} against whichever peer {kind} is best on each table, all tables: {figures}")
    for half, part in (("all", names), ("first, third ...", names[::2]), ("second, fourth ...", names[1::2])):
        for peer in rivals:
            measures = ("error", "brier") if forest else ("error", "brier", "leaves")
            figures = ", ".join(f"{m} {ratio({n: ours[n] for n in part}, peers[peer], m):.3f}" for m in measures)
            print(f"{kind} against {peer}, {half} tables: {figures}")
    gap = statistics.mean(own["own error"] - own["error"] for own in ours.values())
    print(f"the error that a {kind} reports for itself, less its error on held-out rows: {gap:+.4f} on average")


def against_breiman(folder: Path) -> None:
    gaps = []
    print(f"\n{'ten folds':20}{'ours':>8}{'Breiman':>8}")
    for name, theirs in BREIMAN.items():
        error = 100 * cross_validated(tables.load(name, folder), True, folds=10)["error"]
        gaps.append(error - theirs)
        print(f"{name:20}{error:8.1f}{theirs:8.1f}", flush=True)
    print(f"our error less Breiman's: {statistics.mean(gaps):+.2f} points on average")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="a folder of tables, with peer-scores.csv, dated and worded beside it"
    )
    parser.add_argument("--only", choices=["tree", "forest", "breiman", "dated", "worded", "copied"])
    parser.add_argument("--tables", nargs="+", help="only these")
    options = parser.parse_args()
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    names, peers = (
        options.tables or tables.names(options.folder),
        peer_scores(options.folder.parent / "peer-scores.csv"),
    )
    for kind in ("tree", "forest"):
        if options.only in (None, kind):
            compare(names, options.folder, peers, kind == "forest")
    if options.only in (None, "breiman"):
        against_breiman(options.folder)
    if options.only in (None, "dated"):
        real_jobs.dated(options.folder.parent / "dated")
    if options.only in (None, "worded"):
        real_jobs.worded(options.folder.parent / "worded")
    if options.only in (None, "copied"):
        real_jobs.copied(options.folder, names)


if __name__ == "__main__":
    main()
