"""Add trees to a fitted forest, from the table that it learned from or from another with the same columns."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, listed, noted, quoted, warn
from whytree.features.choosing import with_all_words
from whytree.features.dates import supported_parts
from whytree.features.feature import Features
from whytree.learn.context import TrainingContext
from whytree.learn.draws import Draws, presumed_draws
from whytree.learn.fitting import Fit, draws_in, finished_fit, learned_model, training_context, with_outliers_capped
from whytree.learn.forest import EVERY_BIT, KeptTrees
from whytree.learn.tuning import starting_recipe
from whytree.learn.weights import learning_weights
from whytree.model.deferred import settled
from whytree.model.mixture import Component, Recipe, continued
from whytree.model.model import Model, Training
from whytree.model.settings import Settings
from whytree.model.widening import widened_packs
from whytree.table.frames import Frame, distinct_labels
from whytree.table.matching import label_counts, unseen_note
from whytree.table.repeats import MAX_ROW_HASHES
from whytree.table.schema import Column, DatePart, Kind
from whytree.table.table import Table
from whytree.table.target import Target


class Earlier(NamedTuple):
    """A fitted forest, and how its trees drew their rows, as far as that is known."""

    model: Model
    draws: tuple[Draws, ...]


def fit_further(
    earlier: Earlier,
    frame: Frame,
    target: Target,
    settings: Settings,
    threads: int,
    prepare: Callable[[TrainingContext], TrainingContext],
) -> Fit | None:
    """The forest with as many more trees as the settings ask for, calibrated and scored afresh.

    An old tree votes out of bag only if its draws can be repeated on this table. If some cannot and no tree is
    to be added, nothing can be learned, and the result is None. `prepare` is as for `fit`.
    """
    old = earlier.model
    target = _with_old_classes(target, old)
    table = _widened_table(old, frame, learning_weights(target, settings), threads)
    with training_context(table, target, settings, threads, keeps_words=True) as (context, rows):
        _warn_of_unseen(context.coded.table)
        context = with_outliers_capped(prepare(context))
        context = context.without(_parts_left_out(old, context.coded.features))
        widened = replace(old, schema=table.schema, packs=widened_packs(old, context.coded.features))
        max_samples = _still_chosen_max_samples(old, settings)
        drawing = context if max_samples is None else context.using(max_samples=max_samples)
        new_draws = draws_in(drawing, rows, first_tree=len(widened.trees))
        known = earlier.draws or _presumed(old, new_draws)
        repeatable = [draws for draws in known if _can_be_repeated(draws, new_draws, widened, context)]
        n_unrepeatable = len(widened.trees) - sum(len(draws.trees) for draws in repeatable)
        if n_unrepeatable:
            _tell_of_unrepeatable(n_unrepeatable, len(new_draws.trees), settings)
            if not new_draws.trees:
                return None
        kept = _kept_trees(widened, repeatable, context, max_samples)
        learned = learned_model(context, scored=False, kept=kept)

    training = replace(learned.model.training, conventions=old.training.conventions)
    if n_unrepeatable:
        training = _of_both_tables(old, training)
    learned = learned._replace(model=replace(learned.model, training=training, fixed=old.fixed))
    fitted = finished_fit(learned, context, rows, table, target)
    vouched_for = earlier.draws or tuple(repeatable)
    return fitted._replace(draws=_with_new_draws(vouched_for, repeatable, new_draws))


def _still_chosen_max_samples(old: Model, settings: Settings) -> float | None:
    """What the first fit chose for `max_samples`, if it chose anything and that is still left open."""
    is_chosen = "max_samples" in old.chosen and settings.max_samples == "auto" and settings.bootstrap
    return float(old.chosen["max_samples"]) if is_chosen else None


def _with_old_classes(target: Target, old: Model) -> Target:
    """The target in the forest's terms. It may lack some of the classes, but may not have others."""
    matched = noted(old.target_for, target).result
    by_target = zip(matched.parts(), old.outcome.parts or [old.outcome], strict=True)
    if new_classes := [name for new, known in by_target for name in new.outcome.class_names[known.width :]]:
        names = listed([quoted(name) for name in new_classes])
        raise WhytreeError(
            f"warm_start cannot add a class, since the old trees would never vote for {names}; fit a new forest"
        )
    return replace(matched, outcome=old.outcome)


def _widened_table(old: Model, frame: Frame, weights: Array | None, threads: int) -> Table:
    """The rows in the forest's own columns and codes, with all that a new fit would ask about besides."""
    table = old.table_for(frame, threads, "the forest", quiet=True, every_column=True)
    if old.schema.all_numbers:
        return table
    weighted = with_all_words(table if weights is None or weights.all() else table.take(np.flatnonzero(weights)))
    columns = tuple(_widened_column(column, weighted, place) for place, column in enumerate(old.schema.columns))
    schema = replace(table.schema, columns=columns)
    if all(new.categories == found.categories for new, found in zip(columns, table.schema.columns, strict=True)):
        return replace(table, schema=schema)
    return replace(old, schema=schema).table_for(frame, threads, quiet=True)


def _widened_column(old: Column, table: Table, place: int) -> Column:
    """One of a forest's columns, with the categories, parts or words that it has in a table that was matched to it."""
    found = table.schema[place]
    if old.is_date:
        parts = {*old.parts, *supported_parts(table.column(place), old)}
        return replace(old, parts=tuple(part for part in DatePart if part in parts))
    if old.kind == Kind.TEXT:
        return replace(found, words=tuple(dict.fromkeys((*found.words, *old.words))))
    if old.forgotten and found.kind == Kind.CATEGORY:  # rows of no weight bring no categories
        codes = table.column(place)
        occurring = np.unique(codes[~np.isnan(codes)]).astype(np.int64).tolist()
        found = replace(found, categories=tuple(found.categories[code] for code in occurring))
    elif old.kind == Kind.CATEGORY and place in table.unseen:
        unseen = distinct_labels(replace(table.unseen[place], kind=Kind.CATEGORY))
        found = replace(found, categories=(*old.categories, *unseen))
    return replace(found, unasked=old.unasked)


def _warn_of_unseen(table: Table) -> None:
    """New values of an ordered column are learned as blanks, since nothing says where they go in its order."""
    for place, cells in table.unseen.items():
        if counts := label_counts(cells):
            warn(unseen_note(table.schema[place], counts, counts.total()))


def _parts_left_out(old: Model, features: Features) -> Array:
    """By dense feature, whether it is a part of a date that the forest was not to ask about."""
    flags = np.zeros(features.n_dense, bool)
    for number in range(len(old.schema), features.n_dense):
        flags[number] = features[number].part not in old.schema[features[number].source].parts
    return flags


def _presumed(old: Model, new_draws: Draws) -> tuple[Draws, ...]:
    """The draws of a forest that was loaded, if it may have grown on the rows that the new trees draw from."""
    if (old.training.fingerprint, old.training.rows) != (new_draws.fingerprint, new_draws.n_rows):
        return ()
    draws = presumed_draws(old, new_draws.groups)
    return () if draws is None else (replace(draws, places=new_draws.places),)


def _can_be_repeated(draws: Draws, new_draws: Draws, widened: Model, context: TrainingContext) -> bool:
    """Whether old trees drew from this very table, so that it is known which of its rows they left out."""
    coded = context.coded
    return draws.share_rows_with(new_draws) and draws.match_order(widened.trees, coded.table, coded.features)


def _tell_of_unrepeatable(n_unrepeatable: int, n_new: int, settings: Settings) -> None:
    """Say that some trees grew on other rows, where that bears on what was asked for."""
    why = f"it is not known which of these rows {counted(n_unrepeatable, 'old tree')} learned from"
    if not n_new:
        warn(f"{why}, so the forest is left as it was; to score it, give the same rows in the same order")
    elif settings.oob_score:
        n_others = settings.n_estimators - n_unrepeatable
        warn(f"{why}, so the out-of-bag score is that of the other {n_others:,}")


def _kept_trees(
    widened: Model, repeatable: Sequence[Draws], context: TrainingContext, max_samples: float | None
) -> KeptTrees:
    mixture = widened.mixture or (Component(starting_recipe(context.using(**widened.chosen)), len(widened.trees)),)
    n_new = context.settings.n_estimators - len(widened.trees)
    further = tuple(each._replace(recipe=_as_now_asked(each.recipe, context)) for each in continued(mixture, n_new))

    def barred() -> Array:
        bits = np.full((len(widened.trees), -(-context.rows // 8)), EVERY_BIT, np.uint8)
        for draws in repeatable:
            bits[draws.trees.start : draws.trees.stop] = draws.bits()
        return bits

    n_voters = sum(len(draws.trees) for draws in repeatable if draws.settings.bootstrap)
    return KeptTrees(widened.packs, len(widened.trees), mixture, further, max_samples, barred, n_voters)


def _as_now_asked(recipe: Recipe, context: TrainingContext) -> Recipe:
    """A recipe whose choices stand for as long as their settings are left open."""
    given = starting_recipe(context)
    # The recipe's other fields are chosen along with the columns.
    openers = {name: "max_features" if name in Recipe._field_defaults else name for name in Recipe._fields}
    closed = [name for name, opener in openers.items() if getattr(context.settings, opener) != "auto"]
    return recipe._replace(**{name: getattr(given, name) for name in closed})


def _of_both_tables(old: Model, new: Training) -> Training:
    """What a forest remembers once its trees have grown on several tables. None of them is then its training table."""
    ranges = new.ranges.copy()
    ranges["low"] = np.fmin(ranges["low"], old.training.ranges["low"])
    ranges["high"] = np.fmax(ranges["high"], old.training.ranges["high"])
    ranges["blanks"] = np.maximum(ranges["blanks"], old.training.ranges["blanks"])
    ranges["whole"] &= old.training.ranges["whole"]
    ranges["single"] &= old.training.ranges["single"]
    forgotten = old.schema.forgotten_columns  # whose old codes stand for nothing now
    ranges[forgotten] = new.ranges[forgotten]

    both = hashlib.sha256((old.training.fingerprint + new.fingerprint).encode()).hexdigest()
    return replace(
        new,
        ranges=ranges,
        fingerprint=both[: len(new.fingerprint)],
        row_hashes=settled(_some_of_each(old.training.row_hashes.get(), new.row_hashes.get())),
        roles=old.training.roles | new.roles,
    )


def _some_of_each(first: Array, second: Array) -> Array:
    """The hashes of rows from two tables, sorted, and thinned out evenly if there are too many to keep."""
    hashes = np.union1d(first, second)
    count = min(len(hashes), MAX_ROW_HASHES)
    return hashes[np.arange(count) * len(hashes) // count]


def _with_new_draws(known: tuple[Draws, ...], repeatable: Sequence[Draws], new: Draws) -> tuple[Draws, ...]:
    """All the draws. Those made in the same way are joined, so that a later fit checks them as one."""
    if not new.trees:
        return known
    if known and known[-1] in repeatable and (joined := known[-1].joined(new)):
        return (*known[:-1], joined)
    return (*known, new)
