"""The formulas, against textbook figures and exact arithmetic."""

import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from samples import PLAY, WEATHER

from whytree import WhytreeError, combinatorial_entropy, entropy, gain_ratio, gini, gini_after, information_gain

OUTLOOK = [[3, 2], [0, 4], [2, 3]]


def test_textbook_figures():
    figures = [entropy([2, 5, 3]), combinatorial_entropy([2, 5, 3]), gini([9, 5])]
    figures += [information_gain(OUTLOOK), gain_ratio(OUTLOOK), gini_after(OUTLOOK)]
    assert figures == pytest.approx([1.48548, 1.12992, 0.45918, 0.24675, 0.15643, 0.34286], abs=6e-6)
    assert 2 ** (10 * combinatorial_entropy([2, 5, 3])) == pytest.approx(2520)


@pytest.mark.parametrize("seed", range(30))
def test_random_counts_against_scipy_and_exact_factorials(seed):
    random = np.random.default_rng(seed)
    digits = random.integers(1, 5, size=random.integers(1, 6))
    counts = [*random.integers(0, 2 * 10**digits).tolist(), 1]
    orderings = math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))
    assert entropy(counts) == pytest.approx(scipy.stats.entropy(counts, base=2))
    assert combinatorial_entropy(counts) == pytest.approx(math.log2(orderings) / sum(counts), rel=1e-9)
    assert combinatorial_entropy(counts) <= entropy(counts)


def test_huge_counts():
    assert combinatorial_entropy([2 * 10**9, 5 * 10**9, 3 * 10**9]) == pytest.approx(entropy([2, 5, 3]), abs=1e-8)
    assert combinatorial_entropy([10**15, 1]) * (10**15 + 1) == pytest.approx(math.log2(10**15 + 1))


def test_what_is_pure_or_unsplit_is_exactly_zero():
    values = [entropy([7, 0]), gini([7]), combinatorial_entropy([0, 7]), gain_ratio([[3, 4], [0, 0]])]
    assert [str(value) for value in values] == ["0.0"] * 4


def test_counts_can_come_from_a_counter_or_a_cross_tabulation():
    assert entropy(Counter(PLAY)) == entropy(pd.Series(PLAY).value_counts()) == entropy([9, 5])
    by_outlook = defaultdict(Counter)
    for outlook, play in zip(WEATHER["outlook"], PLAY, strict=True):
        by_outlook[outlook][play] += 1
    for groups in (by_outlook, pd.crosstab(np.array(WEATHER["outlook"]), np.array(PLAY))):
        assert information_gain(groups) == pytest.approx(information_gain(OUTLOOK))


@pytest.mark.parametrize(
    ("counts", "message"),
    [([3, -1], "negative"), ([0, 0], "all zero"), ([1, np.nan], "blank"), (["a"], "such as"), ([], "such as")],
)
def test_bad_counts_get_a_clear_error(counts, message):
    for formula in (entropy, gini, combinatorial_entropy):
        with pytest.raises(WhytreeError, match=message):
            formula(counts)
    for formula in (information_gain, gain_ratio, gini_after):
        with pytest.raises(WhytreeError, match=message):
            formula([counts, counts])


def test_the_digits_of_text_are_not_counts():
    with pytest.raises(WhytreeError, match="counts must be a list"):
        entropy("95")


def test_true_and_false_are_not_taken_for_counts():
    with pytest.raises(WhytreeError, match="these are labels"):
        entropy([True] * 9 + [False] * 5)
