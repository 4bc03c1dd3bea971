"""Sixteen numbers that are worked on at once. This is portable LLVM: each processor gets its own vector instructions.

Arithmetic, comparisons, `min` and `max` work lane by lane, and a plain number beside lanes takes their type. No
operation is reordered, so the results do not depend on the width of the processor's vectors.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
Lanes: TypeAlias = Any
INT32, INT64 = ir.IntType(32), ir.IntType(64)


class LanesOf(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(LanesOf)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesOf) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes types, and gives a signature and a function that writes the LLVM."""
    return intrinsic(define)


def shuffled(builder: Any, first: Any, second: Any, places: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(places))([*map(INT32, places)]))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def name_of(vector: Any) -> str:
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def converted(context: Any, builder: Any, value: Any, given: Any, dtype: Any) -> Any:
    """Lanes or a plain number, as lanes of `dtype`."""
    wanted = context.get_value_type(LanesOf(dtype))
    if not isinstance(given, LanesOf):
        first = builder.insert_element(wanted(None), context.cast(builder, value, given, dtype), INT32(0))
        return shuffled(builder, first, first, [0] * LANES)
    old, was_float, is_float = given.dtype, isinstance(given.dtype, types.Float), isinstance(dtype, types.Float)
    if was_float != is_float:
        return (builder.sitofp if is_float else builder.fptosi)(value, wanted)
    if value.type == wanted:
        return value
    if old.bitwidth > dtype.bitwidth:
        return (builder.fptrunc if is_float else builder.trunc)(value, wanted)
    return (builder.fpext if is_float else builder.sext if old.signed else builder.zext)(value, wanted)


def shared_type(*given: Any) -> Any:
    """The one type of the lanes among these; None if there are none, or if they differ."""
    kinds = {kind for kind in given if isinstance(kind, LanesOf)}
    return kinds.pop() if len(kinds) == 1 else None


def _compared(builder: Any, sign: str, a: Any, b: Any, dtype: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(sign, a, b)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, a, b)


def _define(function: Any, build: Callable[..., Any], gives_flags: bool = False) -> None:
    def typer(a: Any, b: Any) -> Any:
        return shared_type(a, b) and (LanesOf(types.boolean) if gives_flags else shared_type(a, b))

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        dtype = shared_type(*sig.args).dtype
        a, b = (converted(context, builder, *given, dtype) for given in zip(args, sig.args, strict=True))
        return build(builder, a, b, dtype)

    type_callable(function)(lambda context: typer)
    for pair in ((LanesOf, LanesOf), (LanesOf, types.Number), (types.Number, LanesOf)):
        lower_builtin(function, *pair)(lower)


def _instruction(for_ints: str, for_floats: str = "") -> Callable[..., Any]:
    return lambda builder, a, b, dtype: getattr(builder, for_floats if isinstance(dtype, types.Float) else for_ints)(
        a, b
    )


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b, dtype: builder.select(_compared(builder, sign, a, b, dtype), a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b, dtype: _compared(builder, sign, a, b, dtype)


_add, _min, _max = _instruction("add", "fadd"), _extreme("<"), _extreme(">")
for _function, _build in {
    operator.add: _add,
    operator.sub: _instruction("sub", "fsub"),
    operator.mul: _instruction("mul", "fmul"),
    operator.truediv: _instruction("", "fdiv"),
    operator.and_: _instruction("and_"),
    operator.or_: _instruction("or_"),
    operator.xor: _instruction("xor"),
    operator.lshift: _instruction("shl"),
    operator.rshift: _instruction("ashr"),
    min: _min,
    max: _max,
}.items():
    _define(_function, _build)
for _sign, _word in {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}.items():
    _define(getattr(operator, _word), _comparison(_sign), gives_flags=True)


def _conversion(dtype: Any) -> Callable[..., Any]:
    return operation(
        lambda typing, given: (
            LanesOf(dtype)(given),
            lambda context, builder, sig, args: converted(context, builder, args[0], given, dtype),
        )
    )


as_uint8, as_int32, as_int64 = _conversion(types.uint8), _conversion(types.int32), _conversion(types.int64)
as_float32, as_float64 = _conversion(types.float32), _conversion(types.float64)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector, dtype = args[0], sig.args[0].dtype
        while (half := vector.type.count // 2) > 0:
            halves = (shuffled(builder, vector, vector, range(first, first + half)) for first in (0, half))
            vector = combine(builder, *halves, dtype)
        return context.cast(builder, builder.extract_element(vector, INT32(0)), dtype, sig.return_type)

    return operation(
        lambda typing, lanes: ((lanes.dtype if isinstance(lanes.dtype, types.Float) else types.int64)(lanes), build)
    )


sum_of, min_of, max_of = _reduction(_add), _reduction(_min), _reduction(_max)


@operation
def lane_numbers(typing: Any) -> Any:
    """0 to 15, as int32."""
    return LanesOf(types.int32)(), lambda *_: ir.VectorType(INT32, LANES)([*map(INT32, range(LANES))])


@operation
def same_bits(typing: Any, lanes: Any) -> Any:
    """Lanes of float32 as int32, or the reverse."""
    result = LanesOf(types.int32 if lanes.dtype == types.float32 else types.float32)
    return result(lanes), lambda context, builder, sig, args: builder.bitcast(args[0], context.get_value_type(result))


@operation
def rounded(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, builder, sig, args: call(builder, f"llvm.rint.{name_of(*args)}", args[0].type, *args)


def flag_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), INT64)


@operation
def bits_of(typing: Any, flags: Any) -> Any:
    """A bit for each lane, the first lowest."""
    return types.int64(flags), lambda context, builder, sig, args: flag_bits(builder, *args)


@operation
def count_of(typing: Any, flags: Any) -> Any:
    return types.int64(flags), lambda context, builder, sig, args: builder.ctpop(flag_bits(builder, *args))


@operation
def running_sums(typing: Any, lanes: Any, before: Any) -> Any:
    """Each lane of whole numbers plus all that precede it, and plus the last lane of `before`."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        sums, zeros = args[0], args[0].type(None)
        for step in (1, 2, 4, 8):
            sums = builder.add(sums, shuffled(builder, zeros, sums, range(LANES - step, 2 * LANES - step)))
        return builder.add(sums, shuffled(builder, args[1], zeros, [LANES - 1] * LANES))

    return lanes(lanes, lanes), build


@operation
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one step."""
    kind = shared_type(a, b, c)

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = [converted(context, builder, *given, kind.dtype) for given in zip(args, sig.args, strict=True)]
        return call(builder, f"llvm.fmuladd.{name_of(lanes[0])}", lanes[0].type, *lanes)

    return kind(a, b, c), build
