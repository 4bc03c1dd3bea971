"""Carry a forest's trees over to a schema that has more categories, parts of dates and words. No answer changes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.kernels import node_bits
from whytree.kernels.layout import PackedTrees
from whytree.model.conditions import Categories
from whytree.model.model import Model
from whytree.model.splits import renumber_features
from whytree.model.tree import Tree, pack_trees


def widened_packs(model: Model, features: Features) -> tuple[PackedTrees, ...]:
    """The model's trees, as they would be with these features. A column's new categories must follow its old ones.

    If any feature is derived, the nodes are copies, so they can be numbered again without harm to the model.
    """
    packs = model.packs
    if added := _added_categories(model, features):
        packs = (pack_trees([_with_categories_as_blanks(tree, added) for tree in model.trees]),)
    if features.has_derived:
        packs = tuple(packed._replace(nodes=packed.nodes.copy()) for packed in packs)
        new_numbers = _numbers_among(model.features, features)
        for packed in packs:
            renumber_features(packed, new_numbers)
    return packs


def _added_categories(model: Model, features: Features) -> dict[int, range]:
    """By column that has gained categories, their codes."""
    if model.schema.all_numbers:
        return {}
    pairs = enumerate(zip(model.schema.columns, features.schema.columns, strict=True))
    codes = {place: range(len(old.categories), len(new.categories)) for place, (old, new) in pairs if old.categories}
    return {place: added for place, added in codes.items() if added}


def _with_categories_as_blanks(tree: Tree, added: Mapping[int, range]) -> Tree:
    """A binary tree that sends the added categories where it sent them while they were unseen, which is with blanks."""
    nodes = tree.nodes.copy()
    members = tree.members.tolist()
    for node in np.flatnonzero(np.isin(tree.features, list(added))).tolist():
        first = tree.conditions(node)[0]
        codes = first.codes if isinstance(first, Categories) else ()
        rule = first.feature << node_bits.COLUMN_SHIFT
        if first.blank:
            codes += tuple(added[first.feature])
        else:
            rule |= node_bits.BLANK_SECOND

        if added[first.feature].stop <= node_bits.MASK_WIDTH:
            nodes["rule"][node] = rule | node_bits.MASK
            nodes["test"][node] = np.uint64(sum(1 << code for code in codes)).view(np.int64)
        else:
            nodes["rule"][node] = rule | node_bits.LIST
            nodes["test"][node] = len(codes) << node_bits.SIZE_SHIFT | len(members)
            members += codes
    return replace(tree, nodes=nodes, members=np.array(members, np.int32))


def _numbers_among(old: Features, new: Features) -> Array:
    """By old feature, its number among the new ones."""
    numbers = {(feature.source, feature.part, feature.word): number for number, feature in enumerate(new)}
    return np.array([numbers[feature.source, feature.part, feature.word] for feature in old])
