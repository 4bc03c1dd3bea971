"""Make a freshly learned model ready to hand over: it keeps no more of its table than its answers need."""

from dataclasses import replace
from functools import partial

import numpy as np

from whytree.arrays import Array
from whytree.model.bands import deferred_bands
from whytree.model.deferred import Deferred
from whytree.model.model import Model
from whytree.model.patterns import deferred_relations
from whytree.model.splits import features_split_on, renumber_features
from whytree.table.repeats import hashed_excerpt, row_hashes_of
from whytree.table.schema import Column, Schema
from whytree.table.table import Table


def finished(model: Model, table: Table, unasked: Array) -> Model:
    """The model as it is handed over. `unasked` flags the dense features that its splits were kept from.

    It keeps a few rows' hashes, to know the table again; a few bands of each column, to notice drift; and which values
    do not go together. It forgets every text, each word that it never asks about, and the categories of each column
    that it never asks about, since those could be people's names. Its trees are changed in place.
    """
    if not model.schema.all_numbers or unasked.any():
        model = replace(model, schema=_with_only_what_is_used(model, unasked))
    few = hashed_excerpt(table)
    if few.rows == table.rows:  # which may be the user's own array, and change before it is needed
        few = replace(few, values=few.values.copy())
    # A forest uses nearly every column, and is slow to say which.
    bands = deferred_bands(
        table, lambda: np.ones(len(model.schema), bool) if model.settings.forest else model.used_columns
    )
    relations = deferred_relations(table, few, lambda: (model.fields, model.used_columns))
    row_hashes = Deferred(partial(row_hashes_of, few, model.schema.forgotten_columns))
    if table.schema.text_columns:
        row_hashes.get()  # now, so that the texts are let go
    training = replace(model.training, row_hashes=row_hashes, relations=relations, bands=bands)
    return replace(model, training=training)


def _with_only_what_is_used(model: Model, unasked: Array) -> Schema:
    """The model's schema without the rest. Its splits are given their features' new numbers."""
    features = model.features
    n_columns = len(model.schema)
    holds_values = np.zeros(len(features), bool)
    holds_values[:n_columns] = [bool(column.categories) for column in model.schema.columns]
    holds_values[features.n_dense :] = True
    is_unused = holds_values & ~features_split_on(model.packs, holds_values)

    is_kept = np.concatenate([np.ones(n_columns, bool), ~unasked[n_columns:], ~is_unused[features.n_dense :]])
    schema = model.schema
    if not is_kept.all():
        schema = features.schema_keeping(is_kept)
        for packed in model.packs:
            renumber_features(packed, np.cumsum(is_kept) - 1)
    columns = map(_finished_column, schema.columns, is_unused.tolist(), unasked.tolist())
    return replace(schema, columns=tuple(columns))


def _finished_column(column: Column, is_unused: bool, is_unasked: bool) -> Column:
    if is_unused:
        column = column.without_names()
    if is_unasked or column.texts is not None:
        column = replace(column, unasked=is_unasked, texts=None)
    return column
