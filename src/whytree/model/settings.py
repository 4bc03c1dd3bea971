"""How a model is to be learned. The estimators and the command both fill this in, so they share its defaults."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from whytree.errors import WhytreeError, listed

CLASS_CRITERIA = ("entropy", "gini", "gain_ratio", "log_loss")  # scikit-learn also calls entropy log_loss

# The last is its old name for the first.
NUMBER_CRITERIA = ("squared_error", "absolute_error", "poisson", "friedman_mse")

ClassWeight: TypeAlias = Mapping[Any, float] | Sequence[Mapping[Any, float]] | str | None  # a list for several targets

# The settings by which a user can keep a tree small.
_SIZE_LIMITS = (
    "max_depth",
    "max_leaf_nodes",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "min_impurity",
    "min_impurity_decrease",
    "ccp_alpha",
)


class _Allowed(NamedTuple):
    """The values that one setting may take."""

    values: tuple[Any, ...] = ()  # exactly these, types included
    whole_from: int | None = None  # any whole number from this one
    fraction: bool = False  # any float above 0 and up to 1
    multiple: bool = False  # any finite float above 0
    up_to: float | None = None  # any finite number from 0 to this one
    also: str | None = None  # words for another kind of value, which the caller has already looked for

    def includes(self, value: Any) -> bool:
        is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        is_float = isinstance(value, float)
        is_number = is_whole or is_float
        return (
            any(type(value) is type(allowed) and value == allowed for allowed in self.values)
            or (self.whole_from is not None and is_whole and value >= self.whole_from)
            or (self.fraction and is_float and 0 < value <= 1)
            or (self.multiple and is_float and 0 < value < math.inf)
            or (self.up_to is not None and is_number and 0 <= value <= self.up_to and math.isfinite(value))
        )

    def in_words(self) -> str:
        choices = []
        if self.whole_from is not None:
            choices.append(f"a whole number from {self.whole_from}")
        if self.fraction:
            choices.append("a fraction up to 1.0")
        if self.multiple:
            choices.append("a multiple of the rows such as 0.5 or 1.5")
        if self.up_to is not None:
            choices.append("a number from 0" if self.up_to == math.inf else f"a number from 0 to {self.up_to}")
        if self.also:
            choices.append(self.also)
        return listed([*choices, *map(repr, self.values)], "or", None)


def _are_given_weights(value: Any) -> bool:
    """Whether class weights are a dict, or a list with one for each target."""
    return all(isinstance(each, Mapping) for each in (value if isinstance(value, list | tuple) else [value]))


@cache  # every fit checks its settings
def _allowed_values(forest: bool, classify: bool) -> dict[str, _Allowed]:
    """What each setting may be, in the order in which they are checked."""
    auto = ("auto",) if forest else ()
    by_tree = ("balanced_subsample",) if forest else ()
    boolean = _Allowed((True, False))
    not_negative = _Allowed(up_to=math.inf)
    return {
        "criterion": _Allowed(CLASS_CRITERIA if classify else NUMBER_CRITERIA),
        "splitter": _Allowed(("best", "random", *auto)),
        "voting": _Allowed(("calibrated", "soft", "hard")),
        "prune": _Allowed(("auto", True, False)),
        "forest": boolean,
        "multiway": boolean,
        "bootstrap": boolean,
        "oob_score": boolean,
        "max_depth": _Allowed((None,), whole_from=1),
        "max_leaf_nodes": _Allowed((None,), whole_from=2),
        "n_estimators": _Allowed(whole_from=1),
        "random_state": _Allowed(whole_from=0),
        "min_samples_split": _Allowed(whole_from=2, fraction=True),
        "min_samples_leaf": _Allowed(auto, whole_from=1, fraction=True),
        "max_features": _Allowed(("sqrt", "log2", None, *auto), whole_from=1, fraction=True),
        "max_samples": _Allowed((None, "auto"), whole_from=1, multiple=True),
        "min_weight_fraction_leaf": _Allowed(up_to=0.5),  # two leaves cannot each have more than half
        "min_impurity": not_negative,
        "min_impurity_decrease": not_negative,
        "ccp_alpha": not_negative,
        "class_weight": _Allowed(("balanced", *by_tree, None), also="a dict of weights by class"),
        "monotonic_class": _Allowed((0, 1)),
        "word_share": _Allowed(up_to=1),
        "trusts_categories": boolean,
        "time": _Allowed(("auto", None), whole_from=0, also="a column's name"),
    }


@dataclass(frozen=True)
class Settings:
    """How a model is to be learned. The names and meanings are those of the estimators' parameters."""

    forest: bool = False
    criterion: str = "entropy"
    splitter: str = "best"
    multiway: bool = False
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float | str = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity: float = 0.0
    min_impurity_decrease: float = 0.0
    max_features: int | float | str | None = None
    class_weight: ClassWeight = None
    ccp_alpha: float = 0.0
    prune: bool | str = "auto"
    n_estimators: int = 100
    bootstrap: bool = True
    max_samples: int | float | str | None = None
    oob_score: bool = False
    voting: str = "calibrated"
    random_state: int = 0
    time: str | int | None = "auto"
    monotonic_cst: Any = None  # `model.monotonic` checks it, since that takes the table
    monotonic_class: int = 1  # the place of the class in whose terms those are told. They bind the second regardless.
    word_share: float = 0.0  # of a forest's nodes, which try only words. It is no parameter: only tuning sets it.
    trusts_categories: bool = False  # whether columns of many categories pay no penalty. Nor is this.

    @property
    def limits_size(self) -> bool:
        """Whether any limit on the size of a tree differs from its default."""
        return any(getattr(self, name) != getattr(Settings, name) for name in _SIZE_LIMITS)

    @property
    def uses_binned_search(self) -> bool:
        """Whether splits are chosen among binned thresholds. That search is for forests, and the usual criteria."""
        return self.forest and self.criterion not in ("gain_ratio", "absolute_error")

    @property
    def keeps_optima(self) -> bool:
        """Whether a node's best answer and its impurity cannot be found from its leaves, and so must be kept."""
        return self.criterion in ("absolute_error", "poisson")

    @property
    def given_max_samples(self) -> int | float | None:
        """`max_samples` as scikit-learn has it. Until a forest chooses otherwise, "auto" is None."""
        return None if isinstance(self.max_samples, str) else self.max_samples

    @property
    def leaves_a_choice(self) -> bool:
        """Whether a forest is to choose any of its settings itself."""
        return "auto" in (self.max_features, self.min_samples_leaf, self.splitter)

    def check(self, classify: bool) -> None:
        """Raise a WhytreeError for the first setting that is not supported, which says what it may be."""
        for name, allowed in _allowed_values(bool(self.forest), classify).items():
            value = getattr(self, name)
            if value is getattr(Settings, name) and name != "criterion":  # each other default suits every model
                continue
            if name == "class_weight" and _are_given_weights(value):
                continue
            if name == "time" and isinstance(value, str):
                continue
            if not allowed.includes(value):
                raise WhytreeError(f"{name}={value!r} is not supported; use {allowed.in_words()}")
        if not self.bootstrap and (self.oob_score or self.given_max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise WhytreeError(f"{name} needs bootstrap=True")


FOREST_DEFAULTS = Settings(
    forest=True, splitter="auto", min_samples_leaf="auto", max_features="auto", max_samples="auto"
)
