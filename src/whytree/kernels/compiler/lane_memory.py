"""Move lanes to and from arrays. Arrays are padded, so that the last set of lanes may reach past the part in use."""

from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from whytree.kernels.compiler.lanes import (
    INT32,
    INT64,
    LANES,
    LanesOf,
    call,
    converted,
    flag_bits,
    name_of,
    operation,
    shuffled,
)

LOOKED_UP = 2 * LANES


def _has_avx512(context: Any) -> bool:
    return "+avx512f" in context.codegen().magic_tuple()[2]


def _place(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int = LANES) -> Any:
    """A pointer to array[index], where there must be room for `count` items."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, INT64(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems, 0)
    return builder.gep(array.data, [index])


def _load(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    vector = context.get_value_type(LanesOf(kind.dtype))
    return builder.load(builder.bitcast(_place(context, builder, kind, array, index), vector.as_pointer()), align=1)


def _store(builder: Any, vector: Any, place: Any) -> None:
    builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=1)


@operation
def load(typing: Any, array: Any, first: Any) -> Any:
    """array[first:first + LANES]"""
    return LanesOf(array.dtype)(array, types.int64), lambda context, builder, _, args: _load(
        context, builder, array, *args
    )


@operation
def store(typing: Any, array: Any, first: Any, lanes: Any) -> Any:
    """array[first:first + LANES] = lanes"""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> None:
        vector = converted(context, builder, args[2], lanes, array.dtype)
        _store(builder, vector, _place(context, builder, array, *args[:2]))

    return types.none(array, types.int64, lanes), build


@operation
def gather(typing: Any, array: Any, places: Any, first: Any) -> Any:
    """array[places[first:first + LANES]]. Single loads are used, which beat most processors' gather instruction."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        result, start = context.get_value_type(sig.return_type)(None), _place(context, builder, places, *args[1:])
        for lane in map(INT32, range(LANES)):
            index = builder.zext(builder.load(builder.gep(start, [lane])), INT64)
            value = builder.load(_place(context, builder, array, args[0], index, 1))
            result = builder.insert_element(result, value, lane)
        return result

    return LanesOf(array.dtype)(array, places, types.int64), build


@operation
def look_up(typing: Any, table: Any, places: Any) -> Any:
    """table[places], from a table of LOOKED_UP float32. Only the low bits of a place count."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        low, high = (_load(context, builder, table, args[0], INT64(first)) for first in (0, LANES))
        if _has_avx512(context):
            return call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low.type, low, args[1], high)
        for lane in map(INT32, range(LANES)):
            index = builder.zext(builder.and_(builder.extract_element(args[1], lane), INT32(LOOKED_UP - 1)), INT64)
            low = builder.insert_element(low, builder.load(_place(context, builder, table, args[0], index, 1)), lane)
        return low

    return LanesOf(types.float32)(table, places), build


@operation
def append(typing: Any, array: Any, first: Any, lanes: Any, flags: Any) -> Any:
    """Write the flagged lanes side by side from array[first]. Gives where they end. It may spoil the next LANES."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        _, first, vector, chosen = args
        end, bits = first, flag_bits(builder, chosen)
        size = 512 // array.dtype.bitwidth if _has_avx512(context) else 1
        for lane in range(0, LANES, size):
            part, own = (shuffled(builder, whole, whole, range(lane, lane + size)) for whole in (vector, chosen))
            if size > 1:
                name = f"llvm.experimental.vector.compress.{name_of(part)}"
                part = call(builder, name, part.type, part, own, part.type(None))
            _store(builder, part, _place(context, builder, array, args[0], end, size))
            end = builder.add(first, builder.ctpop(builder.and_(bits, INT64((1 << lane + size) - 1))))
        return end

    return types.int64(array, types.int64, lanes, flags), build


def _joined(builder: Any, *vectors: Any) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    a, b = _joined(builder, *vectors[: len(vectors) // 2]), _joined(builder, *vectors[len(vectors) // 2 :])
    return shuffled(builder, a, b, range(2 * a.type.count))


def _zipped(builder: Any, *pair: Any, size: int) -> list[Any]:
    """Pieces of this size from each in turn, within each sixteen bytes, which every processor does in one step."""
    order = [i // size % 2 * 64 + i // 16 * 16 + i % 16 // (2 * size) * size + i % size for i in range(64)]
    return [shuffled(builder, pair[0], pair[1], [i + half for i in order]) for half in (0, 8)]


@operation
def transpose(typing: Any, source: Any, places: Any, first: Any, target: Any, start: Any, model: Any) -> Any:
    """Take sixteen bytes from each of source[4 * places[first:first + LANES]], and write the transpose of that square
    from target[start]. Gives lanes that are not 0 where any of the rows differs from the `model`."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        own = _place(context, builder, places, *args[1:3])
        offsets = (builder.zext(builder.load(builder.gep(own, [INT32(row)])), INT64) for row in range(LANES))
        rows = [_load(context, builder, source, args[0], builder.shl(offset, INT64(2))) for offset in offsets]
        fours = [_joined(builder, *rows[i::4]) for i in range(4)]
        pairs = zip(_zipped(builder, *fours[:2], size=1), _zipped(builder, *fours[2:], size=1), strict=True)
        for number, part in enumerate(part for pair in pairs for part in _zipped(builder, *pair, size=2)):
            part = shuffled(builder, part, part, [i // 4 % 4 * 16 + i // 16 * 4 + i % 4 for i in range(64)])
            place = _place(context, builder, target, args[3], builder.add(args[4], INT64(64 * number)), 64)
            _store(builder, part, place)
        odd = reduce(builder.or_, (builder.xor(four, _joined(builder, *[args[5]] * 4)) for four in fours))
        return reduce(builder.or_, (shuffled(builder, odd, odd, range(i, i + LANES)) for i in range(0, 64, LANES)))

    return model(source, places, types.int64, target, types.int64, model), build


class _Strides(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("strides", types.int64)


@register_model(_Strides)
class _StridesModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Strides) -> None:
        super().__init__(manager, kind, [("next", types.EphemeralPointer(types.int64)), ("stop", types.int64)])


@operation
def strides(typing: Any, start: Any, stop: Any) -> Any:
    """range(start, stop, LANES), which must not be empty. Most loops here run once, and this is cheaper to enter."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        builder.assume(builder.icmp_signed("<", *args))
        state = context.make_helper(builder, sig.return_type)
        state.next, state.stop = cgutils.alloca_once_value(builder, args[0]), args[1]
        return state._getvalue()

    return _Strides()(types.int64, types.int64), build


def _next_stride(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    state = context.make_helper(builder, sig.args[0], args[0])
    place = builder.load(state.next)
    result.set_valid(builder.icmp_signed("<", place, state.stop))
    result.yield_(place)
    builder.store(builder.add(place, INT64(LANES), flags=["nsw"]), state.next)


lower_builtin("iternext", _Strides)(iternext_impl(RefType.UNTRACKED)(_next_stride))
