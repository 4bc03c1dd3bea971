"""Monotonic constraints: the columns with which a model's answer may only rise, or only fall."""

import numpy as np

from whytree.arrays import Array
from whytree.model.settings import Settings
from whytree.table.schema import Schema
from whytree.table.target import Outcome


def directions_of(settings: Settings, schema: Schema, outcome: Outcome) -> Array | None:
    """By column: 1 if the number or the second class's chance may only rise with it, -1 if only fall, or else 0.

    It is None if no column is constrained.
    """
    if settings.monotonic_cst is None or not any(settings.monotonic_cst):
        return None
    return np.array(settings.monotonic_cst, np.int8)
