"""Moving lanes to and from arrays agrees with NumPy's indexing."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from whytree.kernels.compiler.jit import kernel
from whytree.kernels.compiler.lane_memory import LOOKED_UP, append, gather, load, look_up, store, strides, transpose
from whytree.kernels.compiler.lanes import LANES

DTYPES = [np.uint8, np.int32, np.uint32, np.int64, np.float32, np.float64]


def random_bits(dtype, size):
    """An array in which any pattern of bits may occur."""
    return np.frombuffer(np.random.default_rng(0).bytes(size * np.dtype(dtype).itemsize), dtype).copy()


@kernel
def move(values, first, places, keep, results):
    store(results[0], 1, load(values, first))
    store(results[1], 0, gather(values, places, 1))
    return append(results[2], 1, load(values, first), load(keep, 0) != 0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_load_store_gather_and_append(dtype):
    random = np.random.default_rng(0)
    values = random_bits(dtype, 100)
    last = len(values) - LANES
    masks = [0, 1, 1 << 15, 0x00FF, 0xFF00, 0xFFFF, *random.integers(1 << LANES, size=20)]
    for trial, mask in enumerate(masks):
        first = [0, 3, last][trial % 3]
        places = np.append(random.integers(len(values), size=LANES - 1), [0, len(values) - 1]).astype(np.uint32)
        keep = (mask >> np.arange(LANES)) & 1
        results = np.full((3, LANES + 2), 7, dtype)
        end = move(values, first, places, keep, results)

        lanes = values[first : first + LANES]
        assert results[0, 1:-1].tobytes() == lanes.tobytes()
        assert results[1, :LANES].tobytes() == values[places[1:]].tobytes()
        assert results[2, 1:end].tobytes() == lanes[keep == 1].tobytes()
        assert (results[::2, [0, -1]] == 7).all()  # nothing is written outside the lanes


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="indices are checked only by `make bounds`")
@pytest.mark.parametrize(("first", "place", "room"), [(-1, 0, 17), (17, 0, 17), (0, 32, 17), (0, 0, 16)])
def test_lanes_out_of_range_are_caught_when_bounds_are_checked(first, place, room):
    places = np.full(LANES + 1, place, np.uint32)
    with pytest.raises(IndexError):
        move(np.zeros(32), first, places, np.zeros(LANES, np.int64), np.zeros((3, room)))


@kernel
def look_up_all(table, places, results):
    for i in strides(0, len(places)):
        store(results, i, look_up(table, load(places, i)))


def test_look_up_uses_the_low_bits_of_a_place():
    table = np.random.default_rng(0).random(LOOKED_UP, np.float32)
    places = np.concatenate([np.arange(-LOOKED_UP, 2 * LOOKED_UP, dtype=np.int32), random_bits(np.int32, LANES)])
    results = np.zeros(len(places), np.float32)
    look_up_all(table, places, results)
    assert_array_equal(results, table[places % LOOKED_UP])


@kernel
def transpose_square(source, places, usual_row, target, differs):
    store(differs, 0, transpose(source, places, 1, target, 3, load(usual_row, 0)))


def transposed(source, places, usual_row):
    """The square at places[1:] transposed, and whether each of its columns differs from the usual row."""
    target = np.zeros(3 + LANES * LANES, np.uint8)
    differs = np.zeros(LANES, np.uint8)
    transpose_square(source, places.astype(np.uint32), usual_row, target, differs)
    assert not target[:3].any()
    return target[3:].reshape(LANES, LANES), differs != 0


def test_transpose_takes_rows_from_anywhere():
    source = random_bits(np.uint8, 400)
    places = np.append(np.random.default_rng(0).integers(96, size=LANES - 1), [0, 96])
    square, _ = transposed(source, places, source)
    assert_array_equal(square.T, source[4 * places[1:, None] + np.arange(LANES)])


def test_transpose_notices_any_one_cell_that_differs():
    usual_row = random_bits(np.uint8, LANES)
    places = np.append(0, np.arange(LANES) * LANES // 4)
    for cell in range(LANES * LANES):
        source = np.tile(usual_row, LANES)
        source[cell] ^= 1 << (cell % 7)
        _, differs = transposed(source, places, usual_row)
        assert np.flatnonzero(differs).tolist() == [cell % LANES]


@kernel
def list_strides(start, stop, results):
    count = 0
    for place in strides(start, stop):
        results[count] = place
        count += 1
    return count


@pytest.mark.parametrize(("start", "stop"), [(0, 1), (0, 16), (0, 17), (5, 100), (-20, 3)])
def test_strides_is_a_range(start, stop):
    results = np.zeros(10, np.int64)
    count = list_strides(start, stop, results)
    assert results[:count].tolist() == list(range(start, stop, LANES))
