"""Score whytree's defaults on tables with dates, with prose, and with every row twice."""

from pathlib import Path

import by_hand
import numpy as np
import tables

KINDS = {"forest": True, "tree": False}
MAX_COPIED_ROWS = 12_000  # of a table, so that this takes a minute and not ten


def dated(folder: Path) -> None:
    """Learn from the first four fifths of each table, which is in order of time, and score on the last fifth."""
    print(f"\n{'R² on the last fifth':22}{'forest':>8}{'printed':>8}{'tree':>8}{'printed':>8}")
    rows = []
    for name in tables.names(folder):
        data = tables.load(name, folder)
        cut = len(data.y) * 4 // 5
        row = []
        for forest in KINDS.values():
            model = data.model(forest).fit(data.X[:cut], data.y[:cut])
            row += [model.score(data.X[cut:], data.y[cut:]), model.model_.score.value]
        rows.append(row)
        print(f"{name:22}" + "".join(f"{figure:8.3f}" for figure in row), flush=True)
    figures = np.array(rows)
    for place, kind in enumerate(KINDS):
        met, printed = figures[:, 2 * place], figures[:, 2 * place + 1]
        print(f"{kind}: mean R² {met.mean():.3f}; the printed score is {np.abs(met - printed).mean():.3f} from it")


def worded(folder: Path) -> None:
    """The Brier score on fold 0 and over all five, beside that with the commonest words given as columns."""
    print(f"\n{'Brier':22}{'fold 0':>8}{'by hand':>8}{'5 folds':>8}{'by hand':>8}")
    for name in tables.names(folder):
        data = tables.load(name, folder)
        for kind, forest in KINDS.items():
            briers = []
            for fold in range(5):
                held = data.folds() == fold
                forms = (data.X, by_hand.with_word_columns(data.X, ~held))
                briers.append([_brier(data, forest, X, np.flatnonzero(~held), held) for X in forms])
            figures = [*briers[0], *np.mean(briers, axis=0)]
            print(f"{f'{name}, {kind}':22}" + "".join(f"{figure:8.3f}" for figure in figures), flush=True)


def copied(folder: Path, names: list[str]) -> None:
    """The Brier score on fold 0 after learning from every other row twice, against that after learning from it once."""
    ratios = {kind: {} for kind in KINDS}
    for name in names:
        data = tables.load(name, folder)
        held = data.folds() == 0
        once = np.flatnonzero(~held)[:MAX_COPIED_ROWS]
        twice = np.random.default_rng(0).permutation(np.tile(once, 2))
        for kind, forest in KINDS.items():
            briers = [_brier(data, forest, data.X, rows, held) + 0.01 for rows in (twice, once)]
            ratios[kind][name] = briers[0] / briers[1]
    print()
    for kind, by_table in ratios.items():
        worst = max(by_table, key=by_table.get)
        mean = np.mean([*by_table.values()])
        print(
            f"{kind}, every row twice against once: Brier {mean:.3f} on average, and {by_table[worst]:.2f} on {worst}"
        )


def _brier(data: tables.Data, forest: bool, X, learned: np.ndarray, held: np.ndarray) -> float:
    model = data.model(forest).fit(X[learned], data.y[learned])
    return tables.losses(model, X.filter(held), data.y[held], data.classify)[1]
