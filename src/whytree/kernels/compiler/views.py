"""Arrays of one dimension that cost nothing to make: parts of others, and short ones on the stack."""

from typing import Any

from numba import types
from numba.core import cgutils

from whytree.kernels.compiler.lanes import INT64, operation


@operation
def array_at(typing: Any, address: Any, length: Any, like: Any) -> Any:
    """The array that lies at an address, with the type of another. Whoever gave the address must keep it alive."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[2])
        array.data = builder.inttoptr(args[0], array.data.type)
        array.nitems, array.shape = args[1], cgutils.pack_array(builder, [args[1]])
        return array._getvalue()

    return like(types.int64, types.int64, like), build


@operation
def local_array(typing: Any, like: Any, length: Any) -> Any:
    """A short array on the stack, with the type of another. Its length must be a constant, and it starts unset."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    kind = like.copy(readonly=False)

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        array, size = context.make_array(kind)(context, builder, args[0]), INT64(length.literal_value)
        words = length.literal_value * -(-context.get_abi_sizeof(context.get_data_type(kind.dtype)) // 8)
        room = cgutils.alloca_once(builder, INT64, words)
        array.data, array.nitems = builder.bitcast(room, array.data.type), size
        array.shape = cgutils.pack_array(builder, [size])
        return array._getvalue()

    return kind(like, length), build


def _part(context: Any, builder: Any, kind: Any, array: Any, start: Any, stop: Any) -> Any:
    array, size = context.make_array(kind)(context, builder, array), builder.sub(stop, start)
    if context.enable_boundscheck:
        for low, high in ((start, stop), (stop, array.nitems)):
            cgutils.do_boundscheck(context, builder, low, builder.add(high, INT64(1)), 0)
    array.data, array.nitems, array.shape = builder.gep(array.data, [start]), size, cgutils.pack_array(builder, [size])
    return array._getvalue()


@operation
def sliced(typing: Any, array: Any, start: Any, stop: Any) -> Any:
    """array[start:stop] for bounds that are known to be in order and in range, which spares a slice's many tests."""
    return array(array, types.int64, types.int64), lambda context, builder, _, args: _part(
        context, builder, array, *args
    )


@operation
def after(typing: Any, array: Any, start: Any) -> Any:
    """array[start:], likewise."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        stop = context.make_array(array)(context, builder, args[0]).nitems
        return _part(context, builder, array, args[0], args[1], stop)

    return array(array, types.int64), build
