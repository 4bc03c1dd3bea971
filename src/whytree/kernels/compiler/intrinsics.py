"""Machine operations that Python cannot spell. They are portable LLVM, so each processor gets its best form."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from whytree.kernels.compiler.lanes import INT32, INT64, all_converted, call_llvm, operation, shared_type

_BYTE = ir.IntType(8)
_PREFETCH_OPTIONS = (INT32(0), INT32(3), INT32(1))  # for reading; into every level of the cache; data and not code


def _element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [index])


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
    lanes = shared_type(yes, no)

    def build_for_lanes(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        choices = all_converted(context, builder, args[1:], sig.args[1:], lanes.dtype)
        return builder.select(args[0], *choices)

    def build_for_numbers(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))  # or LLVM may make it a branch again
        return chosen

    if lanes is not None:
        return lanes(condition, yes, no), build_for_lanes
    number = typing.unify_types(types.unliteral(yes), types.unliteral(no))
    return number(types.boolean, number, number), build_for_numbers


@operation
def as_bits(typing: Any, number: Any) -> Any:
    """The bits of a float64, as an int64."""
    return types.int64(types.float64), lambda context, builder, sig, args: builder.bitcast(args[0], INT64)


@operation
def as_float(typing: Any, bits: Any) -> Any:
    """The float64 that has the bits of this int64."""
    return types.float64(types.int64), lambda context, builder, sig, args: builder.bitcast(args[0], ir.DoubleType())


@operation
def nearest(typing: Any, number: Any) -> Any:
    """The nearest int64. Unlike with int(), it is harmless if there is none: the result is then arbitrary."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return call_llvm(builder, "llvm.llrint.i64.f64", INT64, args[0])

    return types.int64(types.float64), build


@operation
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda context, builder, sig, args: builder.cttz(args[0], cgutils.false_bit)


@operation
def bit_count(typing: Any, bits: Any) -> Any:
    """The number of bits that are set."""
    return types.int64(types.int64), lambda context, builder, sig, args: builder.ctpop(args[0])


@operation
def bit_length(typing: Any, number: Any) -> Any:
    """Python's int.bit_length, for a number that is not negative."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.sub(INT64(64), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), build


@operation
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring array[index] into the cache, without waiting for it. An index out of range is harmless."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> None:
        pointer = builder.bitcast(_element_pointer(context, builder, array, *args), _BYTE.as_pointer())
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *_PREFETCH_OPTIONS)

    return types.none(array, types.int64), build


@operation
def take_flags(typing: Any, flags: Any, first: Any) -> Any:
    """Clear the 64 bytes from flags[first], and return a bit for each that was not 0, the first lowest."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        zeros = ir.VectorType(_BYTE, 64)(None)
        pointer = builder.bitcast(_element_pointer(context, builder, flags, *args), zeros.type.as_pointer())
        are_set = builder.icmp_unsigned("!=", builder.load(pointer, align=1), zeros)
        mask = builder.bitcast(are_set, INT64)
        builder.store(zeros, pointer, align=1)
        return mask

    return types.int64(flags, types.int64), build
