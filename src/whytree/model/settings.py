"""How a model is to be learned. The estimators and the command both fill this in, so they share its defaults."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whytree.errors import WhytreeError, listed

CLASS_CRITERIA = ("entropy", "gini", "gain_ratio", "log_loss")  # scikit-learn also calls entropy log_loss


@dataclass(frozen=True)
class Settings:
    """The names and meanings are those of the estimators' parameters."""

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
    class_weight: Mapping[Any, float] | str | None = None
    ccp_alpha: float = 0.0
    prune: bool | str = "auto"
    n_estimators: int = 100
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool = False
    voting: str = "calibrated"
    random_state: int = 0

    @property
    def limits_size(self) -> bool:
        return any(getattr(self, name) != getattr(Settings, name) for name in _SIZE_LIMITS)

    @property
    def uses_binned_search(self) -> bool:
        """Whether splits are chosen among binned thresholds. That search is for forests, and has no gain ratio."""
        return self.forest and self.criterion != "gain_ratio"

    @property
    def leaves_a_choice(self) -> bool:
        """Whether a forest is to choose any of its own settings."""
        return "auto" in (self.max_features, self.min_samples_leaf, self.splitter)

    def check(self, classify: bool) -> None:
        auto = ("auto",) if self.forest else ()
        self._allow("criterion", words=CLASS_CRITERIA if classify else ("squared_error",))
        self._allow("splitter", words=("best", "random", *auto))
        self._allow("voting", words=("calibrated", "soft", "hard"))
        self._allow("prune", words=("auto", True, False))
        for name in ("forest", "multiway", "bootstrap", "oob_score"):
            self._allow(name, words=(True, False))
        self._allow("max_depth", least=1, words=(None,))
        self._allow("max_leaf_nodes", least=2, words=(None,))
        self._allow("n_estimators", least=1)
        self._allow("random_state", least=0)
        self._allow("min_samples_split", least=2, share=True)
        self._allow("min_samples_leaf", least=1, share=True, words=auto)
        self._allow("max_features", least=1, share=True, words=("sqrt", "log2", None, *auto))
        self._allow("max_samples", least=1, multiple=True, words=(None,))
        self._allow("min_weight_fraction_leaf", up_to=0.5)
        for name in ("min_impurity", "min_impurity_decrease", "ccp_alpha"):
            self._allow(name, up_to=math.inf)
        if not isinstance(self.class_weight, Mapping):
            by_tree = ("balanced_subsample",) if self.forest else ()
            self._allow("class_weight", words=("balanced", *by_tree, None), also="a dict of weights by class")
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise WhytreeError(f"{'oob_score' if self.oob_score else 'max_samples'} needs bootstrap=True")

    def _allow(
        self,
        name: str,
        *,
        words: tuple[Any, ...] = (),
        least: int | None = None,
        share: bool = False,
        multiple: bool = False,
        up_to: float | None = None,
        also: str | None = None,
    ) -> None:
        value = getattr(self, name)
        if value is getattr(Settings, name) and name != "criterion":  # each other default suits every model
            return
        whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        real = isinstance(value, float)
        if (
            any(type(value) is type(word) and value == word for word in words)
            or (least is not None and whole and value >= least)
            or (share and real and 0 < value <= 1)
            or (multiple and real and 0 < value < math.inf)
            or (up_to is not None and (whole or real) and 0 <= value <= up_to and math.isfinite(value))
        ):
            return
        choices = [
            *([f"a whole number from {least}"] if least is not None else []),
            *(["a fraction up to 1.0"] if share else []),
            *(["a multiple of the rows such as 0.5 or 1.5"] if multiple else []),
            *([f"a number from 0{f' to {up_to}' if up_to < math.inf else ''}"] if up_to is not None else []),
            *([also] if also else []),
            *map(repr, words),
        ]
        raise WhytreeError(f"{name}={value!r} is not supported; use {listed(choices, 'or', None)}")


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

FOREST_DEFAULTS = Settings(forest=True, splitter="auto", min_samples_leaf="auto", max_features="auto")
