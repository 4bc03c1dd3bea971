"""The formulas for impurity and gain, in bits."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whytree.errors import WhytreeError

Counts: TypeAlias = Iterable[float] | Mapping[Any, float]
Groups: TypeAlias = Iterable[Counts] | Mapping[Any, Counts]

_STIRLING_FROM = 1e4  # from here the terms that the series leaves out are below a float64's precision
_LARGEST_COUNT = 1e300  # leaves room for sums of counts, and for their log-gammas


def impurities(counts: NDArray[Any], criterion: str) -> NDArray[np.float64]:
    """The Gini impurity or else the entropy of each row of class counts."""
    shares = counts / counts.sum(axis=-1, keepdims=True)
    if criterion == "gini":
        return np.asarray((shares * (1 - shares)).sum(axis=-1))
    logs = np.log2(np.where(shares > 0, shares, 1))
    return np.asarray(0.0 - (shares * logs).sum(axis=-1))  # negating would give a pure set -0.0


def entropy(counts: Counts) -> float:
    """Return Shannon's entropy of a set, −Σ p·log2(p), in bits. It is 0 if the set has only one class.

    counts: how many members of the set are of each class, as a list or a dict.

    Example:
        >>> import whytree
        >>> round(whytree.entropy([9, 5]), 3)
        0.94
    """
    return float(impurities(_checked(counts), "entropy"))


def gini(counts: Counts) -> float:
    """Return the Gini impurity of a set, 1 − Σ p². It is the chance that two random draws differ in class.

    counts: how many members of the set are of each class, as a list or a dict.

    Example:
        >>> import whytree
        >>> round(whytree.gini({"yes": 9, "no": 5}), 3)
        0.459
    """
    return float(impurities(_checked(counts), "gini"))


def combinatorial_entropy(counts: Counts) -> float:
    """Return the entropy of a set, in bits, from the number of ways to put its classes in order.

    For N members that is log2(W) / N, where W = N! / (N1!·N2!·…). It rises towards `entropy` as the set grows.

    counts: how many members are of each class, as a list or a dict of whole numbers.

    Example:
        >>> import whytree
        >>> round(whytree.combinatorial_entropy([9, 5]), 3), round(whytree.combinatorial_entropy([9000, 5000]), 3)
        (0.783, 0.94)
    """
    sizes = _checked(counts)
    if (sizes % 1).any():
        raise WhytreeError("orderings are counted for whole numbers of objects; use entropy for shares or weights")
    largest, *others = sorted(sizes.tolist(), reverse=True)
    log_orderings = _log_factorial_ratio(largest, sum(others)) - sum(math.lgamma(size + 1) for size in others)
    return float(log_orderings / math.log(2) / sizes.sum())


def _log_factorial_ratio(largest: float, rest: float) -> float:
    """ln((largest + rest)! / largest!)."""
    if largest < _STIRLING_FROM:
        return math.lgamma(largest + rest + 1) - math.lgamma(largest + 1)
    # For a huge class the two log-gammas would cancel, so their Stirling series are subtracted term by term instead.
    leading_terms = (largest + 0.5) * math.log1p(rest / largest) + rest * (math.log(largest + rest) - 1)
    return leading_terms - rest / (largest + rest) / (12 * largest)


def information_gain(groups: Groups) -> float:
    """Return how much a split lowers the entropy, in bits.

    That is the entropy of all the rows, less the average entropy of the branches, weighted by their sizes.

    groups: the class counts of each branch, as a list of lists, a dict of them, or a cross-tabulation.

    Example:
        >>> import whytree
        >>> round(whytree.information_gain([[2, 3], [4, 0], [3, 2]]), 3)
        0.247
    """
    table = _checked_groups(groups)
    return max(0.0, float(impurities(table.sum(axis=0), "entropy") - impurity_after(table, "entropy")))


def gain_ratio(groups: Groups) -> float:
    """Return a split's information gain, divided by the entropy of its branches' sizes.

    This keeps a split from winning only because it has many branches. It is 0 if there is just one.

    groups: the class counts of each branch, as a list of lists, a dict of them, or a cross-tabulation.

    Example:
        >>> import whytree
        >>> round(whytree.gain_ratio([[2, 3], [4, 0], [3, 2]]), 3)
        0.156
    """
    table = _checked_groups(groups)
    information = entropy(table.sum(axis=1))
    return information_gain(table) / information if information else 0.0


def gini_after(groups: Groups) -> float:
    """Return the Gini impurity that is left after a split: the average of the branches', weighted by their sizes.

    groups: the class counts of each branch, as a list of lists, a dict of them, or a cross-tabulation.

    Example:
        >>> import whytree
        >>> round(whytree.gini_after([[2, 3], [4, 0], [3, 2]]), 3)
        0.343
    """
    return float(impurity_after(_checked_groups(groups), "gini"))


def impurity_after(groups: NDArray[Any], criterion: str) -> NDArray[np.float64]:
    """The weighted average of the branches' impurities, for counts whose last two axes are branch and class."""
    sizes = groups.sum(axis=-1)
    return (sizes / sizes.sum(axis=-1, keepdims=True) * impurities(groups, criterion)).sum(axis=-1)


def _checked(counts: Any, dimensions: int = 1) -> NDArray[np.float64]:
    """A user's counts as an array, or an error that says what is wrong with them."""
    try:
        given = np.array(list(counts.values() if isinstance(counts, Mapping) else counts))
        numbers = given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        given = np.empty(0)  # refused below, with an example of what is wanted
        numbers = given
    if given.dtype == bool:
        raise WhytreeError("these are labels, true and false; give how many there are of each, such as [9, 5]")
    if numbers.ndim != dimensions or not numbers.size or isinstance(counts, str):  # "95" is not [9, 5]
        if dimensions == 1:
            raise WhytreeError("counts must be a list with a number for each class, such as [9, 5]")
        raise WhytreeError("groups must be a list of equally long lists of class counts, such as [[3, 4], [6, 1]]")
    if not (numbers >= 0).all() or not np.isfinite(numbers).all():
        raise WhytreeError("a count must not be negative, infinite or blank")
    if numbers.max() > _LARGEST_COUNT:
        raise WhytreeError("a count must be at most 1e300")
    if not numbers.any():
        raise WhytreeError("the counts are all zero, and an empty set has no impurity")
    return numbers


def _checked_groups(groups: Any) -> NDArray[np.float64]:
    """A user's groups as counts by group and class, without the empty groups.

    Groups that map classes to counts need not all name the same classes.
    """
    if hasattr(groups, "columns"):  # a cross-tabulation
        groups = groups.to_numpy()
    if isinstance(groups, Iterable):
        groups = list(groups.values() if isinstance(groups, Mapping) else groups)
        if all(isinstance(group, Mapping) for group in groups):
            classes = dict.fromkeys(label for group in groups for label in group)
            groups = [[group.get(label, 0) for label in classes] for group in groups]
    table = _checked(groups, dimensions=2)
    return table[table.any(axis=1)]


def joint_impurities(counts: NDArray[Any], criterion: str, n_targets: int) -> NDArray[np.float64]:
    """The mean impurity of several targets, whose classes lie side by side in `counts`.

    Taken as one target, each share would be n times too small, which changes either impurity in a known way.
    """
    pooled = impurities(counts, criterion)
    if n_targets == 1:
        return pooled
    mean = 1 - n_targets * (1 - pooled) if criterion == "gini" else pooled - np.log2(n_targets)
    return np.where(np.count_nonzero(counts, axis=-1) > n_targets, mean, 0.0)
