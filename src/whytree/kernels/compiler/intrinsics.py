"""Machine operations that Python cannot spell. They are portable LLVM: each processor gets its own best form."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from whytree.kernels.compiler.lanes import INT32, INT64, call, converted, operation, shared_type

_BYTE = ir.IntType(8)


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, index: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


@operation
def at(typing: Any, index: Any) -> Any:
    """An index that is known not to be negative, which spares Numba's test for counting from the end."""
    return types.uint64(index), lambda context, builder, sig, args: context.cast(builder, args[0], index, types.uint64)


@operation
def plain(typing: Any, number: Any) -> Any:
    """A constant as an ordinary int64. Numba would otherwise compile a function again for each constant it is given."""
    return types.int64(types.int64), lambda context, builder, sig, args: args[0]


@operation
def pick(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` without a branch, for conditions that the processor cannot predict, or for lanes."""
    if lanes := shared_type(yes, no):
        return lanes(condition, yes, no), lambda context, builder, sig, args: builder.select(
            args[0], *(converted(context, builder, args[i], sig.args[i], lanes.dtype) for i in (1, 2))
        )
    kind = typing.unify_types(types.unliteral(yes), types.unliteral(no))

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return kind(types.boolean, kind, kind), build


@operation
def as_bits(typing: Any, number: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, sig, args: builder.bitcast(args[0], INT64)


@operation
def as_float(typing: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda context, builder, sig, args: builder.bitcast(args[0], ir.DoubleType())


@operation
def nearest(typing: Any, number: Any) -> Any:
    """The nearest int64. Unlike with int(), it is harmless if there is none: the result is then arbitrary."""
    return types.int64(types.float64), lambda _, builder, sig, args: call(builder, "llvm.llrint.i64.f64", INT64, *args)


@operation
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda context, builder, sig, args: builder.cttz(args[0], cgutils.false_bit)


@operation
def bit_length(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.sub(INT64(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), build


@operation
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, sig: Any, args: Any) -> None:
        place = _vector_at(context, builder, array, args[0], args[1], _BYTE)
        kind = ir.FunctionType(ir.VoidType(), [place.type, INT32, INT32, INT32])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [place, *map(INT32, (0, 3, 1))]
        )

    return types.none(array, types.int64), build


@operation
def take_flags(typing: Any, flags: Any, first: Any) -> Any:
    """The 64 bytes from flags[first] as a mask of those that are set. They are cleared."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        zeros = ir.VectorType(_BYTE, 64)(None)
        place = _vector_at(context, builder, flags, args[0], args[1], zeros.type)
        mask = builder.bitcast(builder.icmp_unsigned("!=", builder.load(place, align=1), zeros), INT64)
        builder.store(zeros, place, align=1)
        return mask

    return types.int64(flags, types.int64), build
