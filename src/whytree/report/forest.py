"""A whole forest as the data from which the page answers its form. scripts/forest.js reads it.

Nodes are in order of depth, across all trees, so no links are needed: the roots come first, and then two children for
each split in turn. Only numbers are compressed. Any of the user's text stays legible in the page's source.
"""

import base64
import json
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.explain.shap import expected_values, quadrature_for
from whytree.explain.votes import few_rows_cautions
from whytree.export.decisions import decision_notes, exported_rule
from whytree.export.flat import FlatModel, flattened
from whytree.export.text import printable_classes
from whytree.model.intervals import DEFAULT_COVERAGE
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.report.form import page_test

# Beyond these a forest is sure not to fit, or to be slow in a browser, so no time is spent on trying.
_LEAST_BYTES_A_NODE = 2
_MAX_CELLS = 1 << 26  # nodes times classes
_MAX_FIELDS = 3000


def forest_data(model: Model, most_bytes: int) -> dict[str, Any] | None:
    """The forest's trees, and all that turns their votes into an answer; or None if they would take more room."""
    n_nodes = sum(len(packed.nodes) for packed in model.packs)
    is_too_large = n_nodes * _LEAST_BYTES_A_NODE > most_bytes or n_nodes * model.outcome.width > _MAX_CELLS
    if is_too_large or np.count_nonzero(model.used_columns) > _MAX_FIELDS:
        return None
    compressed = _compressed_trees(model)
    if sum(map(len, compressed.values())) > most_bytes:
        return None
    classify = model.outcome.classes is not None
    return {
        **compressed,
        "treeCount": len(model.trees),
        "classes": printable_classes(model) if classify else None,
        "spread": None if classify else model.spread,
        "calibration": model.calibration and asdict(model.calibration),
        "rule": asdict(exported_rule(model)),
        "isWeighted": model.weighs_classes,
        "isHard": model.settings.voting == "hard",
        "notes": decision_notes(model),
        "cautions": [[each.text for each in few_rows_cautions(model, label)] for label in range(model.outcome.width)],
        "expected": expected_values(model).tolist(),
        "quadrature": [array.tolist() for array in quadrature_for(model)],
        "interval": _interval(model),
    }


def _interval(model: Model) -> dict[str, Any] | None:
    """What makes a range from a prediction and its spread, if the model has ranges."""
    intervals = model.intervals.get()
    if intervals is None:
        return None
    return {"ratios": intervals.ratios_for(DEFAULT_COVERAGE), "floor": intervals.floor, "lowest": intervals.lowest}


def _compressed_trees(model: Model) -> dict[str, str]:
    """For each node its test, counted from 1, or 0 at a leaf; and for each leaf its vote and its weight.

    All three are places in tables of what is distinct. A number's vote also has the deviation of its leaf's rows.
    """
    flat = flattened(model, _leaf_table)
    links = _links_by_depth(flat)
    is_split = links >= 0
    node_tests = np.zeros(len(links), np.int64)
    node_tests[is_split] = 1 + flat.steps[links[is_split], 0]
    leaves = -1 - links[~is_split]
    votes, vote_places = np.unique(flat.votes[:, :-1], axis=0, return_inverse=True)
    weights, weight_places = np.unique(flat.votes[:, -1], return_inverse=True)
    tests = [page_test(model, condition) for condition in flat.conditions]
    tables = {"tests": tests, "votes": votes.tolist(), "weights": weights.tolist()}
    return {
        "tables": _deflated(json.dumps(tables, separators=(",", ":"), allow_nan=False).encode()),
        "nodeTests": _deflated(_byte_planes(node_tests)),
        "leafVotes": _deflated(_byte_planes(vote_places.ravel()[leaves])),
        "leafWeights": _deflated(_byte_planes(weight_places[leaves])),
    }


def _leaf_table(tree: Tree) -> Array:
    """By node: its vote, for a number its deviation, and last its weight."""
    deviations = [tree.deviations] if tree.is_regression else []
    return np.column_stack([tree.values, *deviations, tree.total_weights])


def _links_by_depth(flat: FlatModel) -> Array:
    """The link to every step and every leaf: the roots, then their children, and so on."""
    levels = [np.array(flat.roots)]
    while len(levels[-1]):
        splits = levels[-1][levels[-1] >= 0]
        levels.append(flat.steps[splits, 1:].ravel())
    return np.concatenate(levels)


def _byte_planes(numbers: Array) -> bytes:
    """Whole numbers of four bytes, with all of their lowest bytes first. Like bytes compress better together."""
    return numbers.astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes()


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, level=4)).decode()  # higher levels take twice as long to save 3%
