"""Move lanes to and from arrays. Arrays are padded, so that the last set of lanes may reach past the part in use."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from whytree.kernels.compiler.lanes import (
    INT32,
    INT64,
    LANES,
    LanesOf,
    call_llvm,
    converted,
    flag_bits,
    operation,
    shuffled,
    type_suffix,
)

LOOKED_UP = 2 * LANES  # the length of a table for `look_up`: AVX-512 can choose from two registers in one step
_REGISTER_BYTES = 64  # of AVX-512
_AVX2_WORDS = 8  # of 32 bits, in one of its registers


def _has(feature: str, context: Any) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return f"+{feature}" in features.split(",")


class _Memory:
    """Writes the LLVM that reads and writes one array, with bounds checks if Numba has been asked for them."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any) -> None:
        self._context = context
        self._builder = builder
        self._dtype = array_type.dtype
        self._array = context.make_array(array_type)(context, builder, array)

    def pointer(self, index: Any, count: int) -> Any:
        """A pointer to array[index], where there must be room for `count` elements."""
        if self._context.enable_boundscheck:
            last = self._builder.add(index, INT64(count - 1))
            for end in (index, last):
                cgutils.do_boundscheck(self._context, self._builder, end, self._array.nitems, 0)
        return self._builder.gep(self._array.data, [index])

    def load_number(self, index: Any) -> Any:
        return self._builder.load(self.pointer(index, 1))

    def load_indices(self, first: Any) -> list[Any]:
        """The LANES unsigned numbers from array[first], each as a separate int64."""
        builder = self._builder
        start = self.pointer(first, LANES)
        return [builder.zext(builder.load(builder.gep(start, [INT32(lane)])), INT64) for lane in range(LANES)]

    def load_lanes(self, first: Any) -> Any:
        vector_type = self._context.get_value_type(LanesOf(self._dtype))
        pointer = self._builder.bitcast(self.pointer(first, LANES), vector_type.as_pointer())
        return self._builder.load(pointer, align=1)

    def store_vector(self, first: Any, vector: Any) -> None:
        pointer = self._builder.bitcast(self.pointer(first, vector.type.count), vector.type.as_pointer())
        self._builder.store(vector, pointer, align=1)


@operation
def load(typing: Any, array: Any, first: Any) -> Any:
    """array[first:first + LANES]"""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _Memory(context, builder, array, args[0]).load_lanes(args[1])

    return LanesOf(array.dtype)(array, types.int64), build


@operation
def store(typing: Any, array: Any, first: Any, lanes: Any) -> Any:
    """array[first:first + LANES] = lanes, converted to the array's type."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> None:
        vector = converted(context, builder, args[2], lanes, array.dtype)
        _Memory(context, builder, array, args[0]).store_vector(args[1], vector)

    return types.none(array, types.int64, lanes), build


@operation
def gather(typing: Any, array: Any, places: Any, first: Any) -> Any:
    """array[places[first:first + LANES]]. Single loads are used, which beat most processors' gather instruction."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        source = _Memory(context, builder, array, args[0])
        indices = _Memory(context, builder, places, args[1]).load_indices(args[2])
        result = context.get_value_type(sig.return_type)(None)
        for lane, index in enumerate(indices):
            result = builder.insert_element(result, source.load_number(index), INT32(lane))
        return result

    return LanesOf(array.dtype)(array, places, types.int64), build


@operation
def look_up(typing: Any, table: Any, places: Any) -> Any:
    """table[places % LOOKED_UP], for a table of LOOKED_UP float32 and lanes of int32."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        entries = _Memory(context, builder, table, args[0])
        indices = args[1]
        low = entries.load_lanes(INT64(0))
        high = entries.load_lanes(INT64(LANES))
        if _has("avx512f", context):
            return call_llvm(builder, "llvm.x86.avx512.vpermi2var.ps.512", low.type, low, indices, high)
        result = low  # every lane is replaced
        for lane in map(INT32, range(LANES)):
            index = builder.and_(builder.extract_element(indices, lane), INT32(LOOKED_UP - 1))
            result = builder.insert_element(result, entries.load_number(builder.zext(index, INT64)), lane)
        return result

    return LanesOf(types.float32)(table, places), build


def _packed_by_table(builder: Any, register: Any, chosen_bits: Any) -> Any:
    """An AVX2 register with its chosen lanes first. A table has the order of its eight words for each choice."""
    n_lanes = register.type.count
    words_per_lane = _AVX2_WORDS // n_lanes
    orders = bytearray()
    for choice in range(1 << n_lanes):
        words = [word for word in range(_AVX2_WORDS) if choice >> word // words_per_lane & 1]
        orders += bytes(words).ljust(_AVX2_WORDS, b"\0")
    name = f"packing_orders_{n_lanes}"
    table = builder.module.globals.get(name) or cgutils.global_constant(builder, name, cgutils.make_bytearray(orders))
    entries = builder.bitcast(table, ir.VectorType(ir.IntType(8), _AVX2_WORDS).as_pointer())
    entry = builder.gep(entries, [builder.and_(chosen_bits, INT64((1 << n_lanes) - 1))])
    as_words = ir.VectorType(INT32, _AVX2_WORDS)
    order = builder.zext(builder.load(entry, align=1), as_words)
    packed = call_llvm(builder, "llvm.x86.avx2.permd", as_words, builder.bitcast(register, as_words), order)
    return builder.bitcast(packed, register.type)


@operation
def append(typing: Any, array: Any, first: Any, lanes: Any, flags: Any) -> Any:
    """Write the flagged lanes side by side from array[first], and return where they end.

    The lanes must have the array's type. The rest of array[first:first + LANES] may be overwritten.
    """

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        target = _Memory(context, builder, array, args[0])
        _, start, vector, chosen = args
        chosen_bits = flag_bits(builder, chosen)
        # AVX-512 packs a register's chosen lanes in one step, and AVX2 in two, if they are of 32 bits or more.
        # Otherwise each lane is written, chosen or not, and the end moves on only past a chosen one.
        register_bits = 512 if _has("avx512f", context) else 256 if _has("avx2", context) else 0
        part_size = register_bits // array.dtype.bitwidth if register_bits and array.dtype.bitwidth >= 32 else 1
        end = start
        for lane in range(0, LANES, part_size):
            part_lanes = range(lane, lane + part_size)
            part = shuffled(builder, vector, vector, part_lanes)
            if part_size > 1 and register_bits == 256:
                part = _packed_by_table(builder, part, builder.lshr(chosen_bits, INT64(lane)))
            elif part_size > 1:
                part_flags = shuffled(builder, chosen, chosen, part_lanes)
                name = f"llvm.experimental.vector.compress.{type_suffix(part)}"
                part = call_llvm(builder, name, part.type, part, part_flags, part.type(None))
            target.store_vector(end, part)
            chosen_so_far = builder.and_(chosen_bits, INT64((1 << part_lanes.stop) - 1))
            end = builder.add(start, builder.ctpop(chosen_so_far))
        return end

    return types.int64(array, types.int64, lanes, flags), build


def _joined(builder: Any, vectors: Sequence[Any]) -> Any:
    """One vector from equal ones laid end to end. Their number must be a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    lower = _joined(builder, vectors[:half])
    upper = _joined(builder, vectors[half:])
    return shuffled(builder, lower, upper, range(2 * lower.type.count))


def _interleaved(builder: Any, first: Any, second: Any, piece_size: int) -> list[Any]:
    """Two registers with pieces of so many bytes from `first` and `second` in turn.

    Each sixteen bytes are mixed apart from the others, which every processor does in one step. The first result has
    the low eight bytes of each sixteen, and the second the high eight.
    """
    places = []
    for place in range(_REGISTER_BYTES):
        block, place_in_block = divmod(place, 16)
        piece, byte = divmod(place_in_block, piece_size)
        source_piece, source = divmod(piece, 2)
        places.append(source * _REGISTER_BYTES + 16 * block + source_piece * piece_size + byte)
    return [shuffled(builder, first, second, [place + half for place in places]) for half in (0, 8)]


def _transposed(builder: Any, registers: Sequence[Any]) -> list[Any]:
    """The columns of a square of 16 by 16 bytes, four to a register. Register i has rows i, i + 4, i + 8 and i + 12."""
    upper_pairs = _interleaved(builder, registers[0], registers[1], piece_size=1)
    lower_pairs = _interleaved(builder, registers[2], registers[3], piece_size=1)
    # After the second interleaving, each four bytes are four adjacent rows of one column. This brings a column's four
    # such words together.
    by_column = [16 * block + 4 * column + byte for column in range(4) for block in range(4) for byte in range(4)]
    return [
        shuffled(builder, words, words, by_column)
        for upper, lower in zip(upper_pairs, lower_pairs, strict=True)
        for words in _interleaved(builder, upper, lower, piece_size=2)
    ]


def _differences(builder: Any, registers: Sequence[Any], row: Any) -> Any:
    """Sixteen bytes with the bits in which any of the registers' rows differs from this row."""
    repeated = _joined(builder, [row] * 4)
    differing = reduce(builder.or_, [builder.xor(register, repeated) for register in registers])
    starts = range(0, _REGISTER_BYTES, LANES)
    return reduce(builder.or_, [shuffled(builder, differing, differing, range(i, i + LANES)) for i in starts])


@operation
def transpose(typing: Any, source: Any, places: Any, first: Any, target: Any, start: Any, usual_row: Any) -> Any:
    """Copy a square of 16 by 16 bytes to target[start:], transposed.

    Its rows start at 4 * places[first:first + LANES] in `source`. Returns a lane for each column, which is not 0 if any
    of the rows differs there from `usual_row`.
    """

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        source_bytes = _Memory(context, builder, source, args[0])
        offsets = _Memory(context, builder, places, args[1]).load_indices(args[2])
        target_bytes = _Memory(context, builder, target, args[3])
        target_start, usual = args[4:]
        rows = [source_bytes.load_lanes(builder.shl(offset, INT64(2))) for offset in offsets]
        registers = [_joined(builder, rows[i::4]) for i in range(4)]
        for number, columns in enumerate(_transposed(builder, registers)):
            target_bytes.store_vector(builder.add(target_start, INT64(_REGISTER_BYTES * number)), columns)
        return _differences(builder, registers, usual)

    return usual_row(source, places, types.int64, target, types.int64, usual_row), build


class _Strides(types.SimpleIteratorType):
    """The Numba type of the iterator that `strides` returns."""

    def __init__(self, step: int) -> None:
        self.step = step
        super().__init__(f"strides({step})", types.int64)


@register_model(_Strides)
class _StridesModel(models.StructModel):
    """The iterator's state: a pointer to its next value, and where it stops."""

    def __init__(self, manager: Any, kind: _Strides) -> None:
        super().__init__(manager, kind, [("next", types.EphemeralPointer(types.int64)), ("stop", types.int64)])


def _stepping(step: int) -> Callable[..., Any]:
    """The primitive for range(start, stop, step), which must not be empty. That makes it cheaper to enter."""

    def define(typing: Any, start: Any, stop: Any) -> Any:
        def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            builder.assume(builder.icmp_signed("<", *args))
            state = context.make_helper(builder, sig.return_type)
            state.next = cgutils.alloca_once_value(builder, args[0])
            state.stop = args[1]
            return state._getvalue()

        return _Strides(step)(types.int64, types.int64), build

    return operation(define)


strides = _stepping(LANES)
pairs_of_strides = _stepping(2 * LANES)


def _next_stride(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    state = context.make_helper(builder, sig.args[0], args[0])
    place = builder.load(state.next)
    result.set_valid(builder.icmp_signed("<", place, state.stop))
    result.yield_(place)
    step = INT64(sig.args[0].step)
    builder.store(builder.add(place, step, flags=["nsw"]), state.next)  # nsw promises that it does not overflow


lower_builtin("iternext", _Strides)(iternext_impl(RefType.UNTRACKED)(_next_stride))
