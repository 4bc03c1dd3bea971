"""Arrays of one dimension that cost nothing to make: parts of others, and short ones on the stack."""

from typing import Any

from numba import types
from numba.core import cgutils

from whytree.kernels.compiler.lanes import INT64, LANES, operation


def _redirected(builder: Any, array: Any, data: Any, length: Any) -> Any:
    """The value of an array's structure, once it is pointed at other data."""
    array.data = data
    array.nitems = length
    array.shape = cgutils.pack_array(builder, [length])
    return array._getvalue()


@operation
def array_at(typing: Any, address: Any, length: Any, like: Any) -> Any:
    """The array that lies at an address, with the type of another. Whoever gave the address must keep it alive."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[2])
        data = builder.inttoptr(args[0], array.data.type)
        return _redirected(builder, array, data, args[1])

    return like(types.int64, types.int64, like), build


@operation
def local_array(typing: Any, like: Any, length: Any) -> Any:
    """A short array on the stack, with the type of another. Its length must be a constant, and it starts unset."""
    if not isinstance(length, types.IntegerLiteral):
        return None  # Numba then tries again with the constant's value, or reports that there is none
    array_type = like.copy(readonly=False)

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        array = context.make_array(array_type)(context, builder, args[0])
        element_bytes = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
        element_words = -(-element_bytes // 8)  # room is taken in 8-byte words, which aligns it for any element
        room = cgutils.alloca_once(builder, INT64, length.literal_value * element_words)
        return _redirected(builder, array, builder.bitcast(room, array.data.type), INT64(length.literal_value))

    return array_type(like, length), build


@operation
def as_array(typing: Any, lanes: Any) -> Any:
    """A copy of some lanes on the stack, from which single numbers can be read."""
    array_type = types.Array(lanes.dtype, 1, "C")

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        room = cgutils.alloca_once_value(builder, args[0])
        return _redirected(builder, array, builder.bitcast(room, array.data.type), INT64(LANES))

    return array_type(lanes), build


def _slice(context: Any, builder: Any, array: Any, start: Any, stop: Any) -> Any:
    """array[start:stop], from an array's structure."""
    if context.enable_boundscheck:  # 0 <= start <= stop <= len(array)
        for low, high in ((start, stop), (stop, array.nitems)):
            cgutils.do_boundscheck(context, builder, low, builder.add(high, INT64(1)), 0)
    length = builder.sub(stop, start)
    return _redirected(builder, array, builder.gep(array.data, [start]), length)


@operation
def sliced(typing: Any, array: Any, start: Any, stop: Any) -> Any:
    """array[start:stop] for bounds that are known to be in order and in range, which spares a slice's many tests."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        whole = context.make_array(array)(context, builder, args[0])
        return _slice(context, builder, whole, args[1], args[2])

    return array(array, types.int64, types.int64), build


@operation
def after(typing: Any, array: Any, start: Any) -> Any:
    """array[start:] for a start that is known to be in range."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        whole = context.make_array(array)(context, builder, args[0])
        return _slice(context, builder, whole, args[1], whole.nitems)

    return array(array, types.int64), build
