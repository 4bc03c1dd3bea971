"""Hash the rows of a coded table, so that equal rows can be found by sorting."""

from whytree.arrays import Array
from whytree.kernels.compiler.jit import kernel
from whytree.kernels.grow.random_draws import random_bits


@kernel
def add_to_hashes(planes: Array, chosen: Array, rows: Array, hashes: Array) -> None:
    """Add to each row's hash its bytes in the `chosen` planes, each times a random multiplier of that plane's.

    The hashes are of these `rows` or, if that is empty, of all.
    """
    for number in chosen:
        plane = planes[number]
        multiplier = random_bits(number, number)
        if len(rows):
            for place in range(len(hashes)):
                hashes[place] += plane[rows[place]] * multiplier
        else:
            for row in range(len(hashes)):
                hashes[row] += plane[row] * multiplier
