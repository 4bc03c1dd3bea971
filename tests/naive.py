"""A slow, plain tree for the real one to be checked against. A cell is a float, a string, or None for a blank."""

import itertools
import math
from collections import Counter


def cost(rows, criterion):
    """Weight times impurity. A row is (cells, target, weight)."""
    total = sum(w for _, _, w in rows)
    if criterion == "squared_error":
        mean = sum(y * w for _, y, w in rows) / total
        return sum(w * (y - mean) ** 2 for _, y, w in rows)
    weights = Counter()
    for _, y, w in rows:
        weights[y] += w
    if criterion == "gini":
        return total * (1 - sum((w / total) ** 2 for w in weights.values()))
    return -sum(w * math.log2(w / total) for w in weights.values())


def left_sides(cells):
    """Every set of a column's values that one split can send to the left."""
    present = sorted(set(cells) - {None})
    blank = [None] * (None in cells)
    if present and isinstance(present[0], str):
        values = present + blank
        return [set(part) for size in range(1, len(values)) for part in itertools.combinations(values, size)]
    lower = [set(present[:size]) for size in range(1, len(present))]
    return lower + [set(present)] * (bool(blank) and bool(present)) + [side | {None} for side in lower if blank]


def best_split(rows, criterion, min_leaf=1):
    """The gain and the two branches of the best split, the first among equals; or None."""
    best, whole = None, cost(rows, criterion)
    for column in range(len(rows[0][0])):
        for side in left_sides([cells[column] for cells, _, _ in rows]):
            parts = [[row for row in rows if (row[0][column] in side) == left] for left in (True, False)]
            if min(map(len, parts)) >= min_leaf:
                gain = whole - cost(parts[0], criterion) - cost(parts[1], criterion)
                if best is None or gain > best[0] + 1e-9:
                    best = gain, parts
    return best


def leaves(rows, criterion, min_leaf=1, depth=math.inf):
    """The rows of each leaf."""
    split = depth > 0 and len({y for _, y, _ in rows}) > 1 and best_split(rows, criterion, min_leaf)
    return [leaf for part in split[1] for leaf in leaves(part, criterion, min_leaf, depth - 1)] if split else [rows]
