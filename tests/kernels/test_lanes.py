"""Arithmetic on lanes agrees with NumPy. Compiling is slow, so each kernel here tries many primitives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from whytree.kernels.compiler.intrinsics import pick
from whytree.kernels.compiler.jit import kernel
from whytree.kernels.compiler.lane_memory import load, store, strides
from whytree.kernels.compiler.lanes import (
    LANES,
    as_float32,
    as_float64,
    as_int32,
    as_int64,
    as_uint8,
    bits_of,
    count_of,
    lane_numbers,
    max_of,
    min_of,
    multiply_add,
    rounded,
    running_sums,
    same_bits,
    sum_of,
)
from whytree.kernels.grow.binned.scores import x_log_x

INTEGERS = [np.uint8, np.int32, np.int64]
FLOATS = [np.float32, np.float64]
SIZE = 16 * LANES


def operands(dtype):
    """Two arrays that have every pair of the type's edge values, and then random ones."""
    random = np.random.default_rng(0)
    if dtype in FLOATS:
        info = np.finfo(dtype)
        edges = [0, -0.0, 0.5, -1.5, 2.5, info.smallest_subnormal, info.max, info.min, np.inf, -np.inf, np.nan]
        values = random.normal(0, 100, (2, SIZE)).astype(dtype)
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, info.min, info.min + 1, info.max // 2, info.max // 2 + 1, info.max]
        values = random.integers(info.min, info.max, (2, SIZE), dtype, endpoint=True)
    edges = np.array(edges, dtype)
    values[0, : len(edges) ** 2] = np.repeat(edges, len(edges))
    values[1, : len(edges) ** 2] = np.tile(edges, len(edges))
    return values


def folded(combine, values):
    """Each set of lanes reduced to one number, half against half."""
    values = values.reshape(-1, LANES)
    while values.shape[1] > 1:
        values = combine(*np.hsplit(values, 2))
    return values[:, 0]


def lesser(a, b):
    return np.where(a < b, a, b)


def greater(a, b):
    return np.where(a > b, a, b)


@kernel
def operate(a, b, results, flags, reduced):
    for i in strides(0, len(a)):
        x = load(a, i)
        y = load(b, i)
        for row, lanes in enumerate((x + y, x - y, x * y, min(x, y), max(x, y), x + 3, 3 - x, pick(x < y, x, 7))):
            store(results[row], i, lanes)
        for row, holds in enumerate((x < y, x <= y, x == y, x != y, x >= y, x > y, (x > 0) & (y > 0))):
            flags[row, i // LANES, 0] = bits_of(holds)
            flags[row, i // LANES, 1] = count_of(holds)
        for row, number in enumerate((sum_of(x), min_of(x), max_of(x))):
            reduced[row, i // LANES] = number


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_operators_comparisons_and_reductions(dtype):
    a, b = operands(dtype)
    results = np.zeros((8, SIZE), dtype)
    flags = np.zeros((7, SIZE // LANES, 2), np.int64)
    reduced = np.zeros((3, SIZE // LANES), dtype if dtype in FLOATS else np.int64)
    operate(a, b, results, flags, reduced)

    with np.errstate(all="ignore"):
        expected = [a + b, a - b, a * b, lesser(a, b), greater(a, b), a + 3, 3 - a, np.where(a < b, a, 7)]
        assert_array_equal(results, expected)
        assert_array_equal(reduced, [folded(combine, a) for combine in (np.add, lesser, greater)])
    differ = (a < b) | (a > b)  # false for NaN, unlike NumPy's !=
    holds = np.reshape([a < b, a <= b, a == b, differ, a >= b, a > b, (a > 0) & (b > 0)], (7, -1, LANES))
    assert_array_equal(flags[..., 0], holds @ (1 << np.arange(LANES)))
    assert_array_equal(flags[..., 1], holds.sum(axis=2))


@kernel
def operate_on_integers(a, b, shifts, results):
    sums = load(a, 0) * 0
    for i in strides(0, len(a)):
        x = load(a, i)
        y = load(b, i)
        shift = load(shifts, i)
        sums = running_sums(x, sums)
        for row, lanes in enumerate((x & y, x | y, x ^ y, x << shift, x >> shift, sums)):
            store(results[row], i, lanes)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bit_operators_and_running_sums(dtype):
    a, b = operands(dtype)
    shifts = (np.arange(SIZE) % np.iinfo(dtype).bits).astype(dtype)
    results = np.zeros((6, SIZE), dtype)
    operate_on_integers(a, b, shifts, results)
    shifted_right = (a.view(f"i{a.itemsize}") >> shifts).astype(dtype)  # the top bit is copied, even if unsigned
    assert_array_equal(results, [a & b, a | b, a ^ b, a << shifts, shifted_right, a.cumsum(dtype=dtype)])


@kernel
def operate_on_floats(a, b, results):
    for i in strides(0, len(a)):
        x = load(a, i)
        y = load(b, i)
        for row, lanes in enumerate((x / y, 1 / x, rounded(x), multiply_add(x, 0.5, y), multiply_add(x, y, 1))):
            store(results[row], i, lanes)


@pytest.mark.parametrize("dtype", FLOATS)
def test_division_rounding_and_multiply_add(dtype):
    a, b = operands(dtype)
    results = np.zeros((5, SIZE), dtype)
    operate_on_floats(a, b, results)
    with np.errstate(all="ignore"):
        assert_array_equal(results[:3], [a / b, 1 / a, np.rint(a)])
        # A fused step rounds once and NumPy twice.
        info = np.finfo(dtype)
        np.testing.assert_allclose(results[3:], [a * 0.5 + b, a * b + 1], rtol=2 * info.eps, atol=2 * info.eps)


@kernel
def convert(values, integers, floats):
    for i in strides(0, len(values)):
        lanes = load(values, i)
        store(integers[0], i, as_uint8(lanes))
        store(integers[1], i, as_int32(lanes))
        store(integers[2], i, as_int64(lanes))
        store(floats[0], i, as_float32(lanes))
        store(floats[1], i, as_float64(lanes))


@pytest.mark.parametrize("dtype", [*INTEGERS, np.uint32, *FLOATS])
def test_conversions(dtype):
    values, _ = operands(dtype)
    integers = np.zeros((3, SIZE), np.int64)
    floats = np.zeros((2, SIZE))
    convert(values, integers, floats)

    for converted, integer in zip(integers, INTEGERS, strict=True):
        # Between floats and integers, only what fits the signed type has a defined result.
        limit = 2.0 ** (np.iinfo(integer).bits - 1)
        is_defined = np.abs(values) < limit if dtype in FLOATS else np.ones(SIZE, bool)
        whole = values[is_defined].astype(np.int64)
        assert_array_equal(converted[is_defined], whole.astype(integer))
    signed = values if dtype in FLOATS else values.view(f"i{values.itemsize}")
    with np.errstate(over="ignore"):
        assert_array_equal(floats, [signed.astype(np.float32), signed.astype(np.float64)])


@kernel
def spread_and_reinterpret(values, bits, back, constants):
    for i in strides(0, len(values)):
        store(bits, i, same_bits(load(values, i)))
        store(back, i, same_bits(load(bits, i)))
    store(constants[0], 0, lane_numbers())
    store(constants[1], 0, as_uint8(255))
    store(constants[2], 0, as_int32(-(2**31)))
    store(constants[3], 0, as_int64(2**62 + 1))
    store(constants[4], 0, as_float32(2**24 + 1))
    store(constants[5], 0, as_float64(2**24 + 1))


def test_same_bits_lane_numbers_and_plain_numbers_in_every_lane():
    values, _ = operands(np.float32)
    bits = np.zeros(SIZE, np.int32)
    back = np.zeros(SIZE, np.float32)
    constants = np.zeros((6, LANES), np.int64)
    spread_and_reinterpret(values, bits, back, constants)
    assert bits.tobytes() == back.tobytes() == values.tobytes()
    assert constants[0].tolist() == list(range(LANES))
    assert constants[1:].T.tolist() == [[255, -(2**31), 2**62 + 1, 2**24, 2**24 + 1]] * LANES


@kernel
def each_x_log_x(values, results):
    for i in strides(0, len(values)):
        store(results, i, x_log_x(load(values, i)))


def test_the_approximate_logarithm_is_right_to_5e_5():
    """It is given shares of a node's weight, from 2 ** -30 to 1."""
    top_octave = np.linspace(0.5, 1, 1 << 16)
    all_octaves = 2 ** np.random.default_rng(0).uniform(-30, 0, 1 << 16)
    shares = np.concatenate([top_octave, all_octaves]).astype(np.float32)
    results = np.zeros_like(shares)
    each_x_log_x(shares, results)
    exact = np.log2(shares.astype(np.float64))
    rounding = 2 * np.finfo(np.float32).eps * np.abs(exact)
    assert (np.abs(results / shares.astype(np.float64) - exact) <= 5e-5 + rounding).all()


def test_the_approximate_logarithm_is_exact_for_zero_and_powers_of_two():
    exponents = np.arange(-30, 1)
    shares = np.append(2.0**exponents, 0).astype(np.float32)
    results = np.ones_like(shares)
    each_x_log_x(shares, results)
    assert_array_equal(results, np.append(2.0**exponents * exponents, 0))
