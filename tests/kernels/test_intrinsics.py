"""Operations on single numbers, views of arrays and references to named tuples agree with Python and NumPy."""

import os
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from whytree.kernels.compiler.intrinsics import (
    as_bits,
    as_float,
    at,
    bit_count,
    bit_length,
    lowest_bit,
    nearest,
    pick,
    plain,
    prefetch,
    take_flags,
)
from whytree.kernels.compiler.jit import called, kernel
from whytree.kernels.compiler.references import reference
from whytree.kernels.compiler.views import after, array_at, local_array, sliced
from whytree.kernels.layout import LEAF_STAT


@kernel
def inspect_integer(number):
    return lowest_bit(number), bit_length(number), at(number), plain(5), pick(number > 0, number, -1)


def test_operations_on_integers():
    powers = [1 << bit for bit in range(63)]
    random = np.random.default_rng(0).integers(1 << 63, size=50).tolist()
    for number in [*powers, *(2 * power - 1 for power in powers), *random]:
        assert inspect_integer(number) == ((number & -number).bit_length() - 1, number.bit_length(), number, 5, number)
    assert inspect_integer(0) == (64, 0, 0, 5, -1)
    assert inspect_integer(-(1 << 63))[0] == 63


@kernel
def inspect_float(number):
    return as_bits(number), as_float(as_bits(number)), nearest(number), pick(number > 0, number, 1)


def test_operations_on_floats():
    edges = [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 0.49999999999999994, 5e-324, 2.0**62, 1e300, np.inf, -np.inf, np.nan]
    for number in np.append(edges, np.random.default_rng(0).normal(0, 1000, 50)):
        bits, back, whole, picked = inspect_float(number)
        assert bits == number.view(np.int64) == np.float64(back).view(np.int64)
        assert picked == (number if number > 0 else 1)
        if abs(number) < 2.0**63:
            assert whole == np.rint(number)


@kernel
def prefetch_and_take_flags(flags, first):
    prefetch(flags, first)
    prefetch(flags, 1 << 40)
    return take_flags(flags, first)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_take_flags_reads_and_clears_64_bytes_and_prefetch_changes_nothing(share):
    random = np.random.default_rng(0)
    before = random.integers(1, 256, 70, np.uint8) * (random.random(70) < share)
    flags = before.copy()
    mask = prefetch_and_take_flags(flags, 3)
    assert mask == np.packbits(before[3:67] != 0, bitorder="little").view("<i8")[0]
    assert_array_equal(flags, np.concatenate([before[:3], np.zeros(64), before[67:]]))


@kernel
def copy_views(values, start, stop, results):
    """Copy three views, each by way of an array on the stack, and return their lengths."""
    views = (
        sliced(values, start, stop),
        after(values, start),
        array_at(values.ctypes.data + start * values.itemsize, stop - start, values),
    )
    local = local_array(values, 10)
    neighbour = local_array(values, 10)
    for row, view in enumerate(views):
        for i in range(len(view)):
            local[i] = view[i]
        for i in range(len(neighbour)):  # which must not overlap `local`
            neighbour[i] = values[0]
        for i in range(len(view)):
            results[row, i] = local[i]
    return len(views[0]), len(views[1]), len(views[2]), len(local)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, LEAF_STAT], ids=["byte", "word", "record"])
def test_views_are_slices(dtype):
    values = np.arange(1, 11).astype(dtype)
    for start, stop in [(0, 10), (0, 0), (3, 4), (2, 9), (10, 10)]:
        results = np.zeros((3, 10), dtype)
        *lengths, local_length = copy_views(values, start, stop, results)
        views = [row[:length].tolist() for row, length in zip(results, lengths, strict=True)]
        assert views == [values[start:stop].tolist(), values[start:].tolist(), values[start:stop].tolist()]
        assert local_length == 10


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="indices are checked only by `make bounds`")
@pytest.mark.parametrize(("start", "stop"), [(-1, 3), (4, 3), (0, 11)])
def test_a_slice_out_of_range_is_caught_when_bounds_are_checked(start, stop):
    with pytest.raises(IndexError):
        copy_views(np.zeros(10, np.int64), start, stop, np.zeros((3, 11), np.int64))


class Scaling(NamedTuple):
    count: int
    factor: float
    values: np.ndarray


@called
def scale(scaling, unless):
    if unless is None:
        for i in range(scaling.count):
            scaling.values[i] *= scaling.factor


@kernel
def scale_by_reference(first, second, nothing):
    references = reference(first), reference(second)
    scale(references[0], reference(nothing))
    scale(references[1], reference(nothing))


def test_a_reference_has_its_tuples_fields_and_none_stays_none():
    first = Scaling(2, 0.5, np.ones(3))
    second = Scaling(1, -4.0, np.ones(2))
    scale_by_reference(first, second, None)
    assert first.values.tolist() == [0.5, 0.5, 1]
    assert second.values.tolist() == [-4, 1]


@kernel
def count_bits(number):
    return bit_count(number)


def test_bits_are_counted_with_the_sign_among_them():
    for number in [0, -1, -(1 << 63), *np.random.default_rng(0).integers(-(1 << 63), 1 << 63, size=50).tolist()]:
        assert count_bits(number) == (number % (1 << 64)).bit_count()
