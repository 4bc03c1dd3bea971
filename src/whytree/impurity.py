"""The formulas for impurity and gain, in bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def impurities(counts: NDArray[Any], criterion: str) -> NDArray[np.float64]:
    """The Gini impurity or else the entropy of each row of class counts."""
    shares = counts / counts.sum(axis=-1, keepdims=True)
    if criterion == "gini":
        return np.asarray((shares * (1 - shares)).sum(axis=-1))
    return np.asarray(0.0 - (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1))
