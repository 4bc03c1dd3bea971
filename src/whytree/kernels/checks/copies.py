"""Hash the rows of a coded table, so that equal rows can be found by sorting."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import kernel, kernel_of_short_loops
from whytree.kernels.grow.random_draws import random_below, random_bits
from whytree.kernels.layout import SparseCodes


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


@kernel_of_short_loops
def add_stored_to_hashes(sparse: SparseCodes, rows: Array, scatters: bool, hashes: Array) -> None:
    """Add random bits to each row's hash for each level that it stores. `rows` is as for `add_to_hashes`.

    If it `scatters`, each level goes to a random row's hash, much as if each column were shuffled.
    """
    for place in range(len(hashes)):
        row = rows[place] if len(rows) else place
        for i in range(sparse.row_starts[row], sparse.row_starts[row + 1]):
            receiver = random_below(random_bits(row, i), len(hashes)) if scatters else place
            cell = sparse.features[at(i)] << 32 | sparse.levels_by_row[at(i)]
            hashes[at(receiver)] += random_bits(len(sparse.rows), cell)
