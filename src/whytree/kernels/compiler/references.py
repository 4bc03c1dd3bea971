"""Pass a large named tuple by its address.

Numba would spell out every field of every array in it at each call, which is a fifth of the time to compile the grower.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from whytree.kernels.compiler.lanes import INT32, operation


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.target.instance_class.__name__, ()


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, ir.IntType(8).as_pointer())


class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return dict(zip(kind.target.fields, kind.target.types, strict=True)).get(name)


infer_getattr(_Fields)


def _field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    whole = builder.bitcast(address, context.get_value_type(kind.target).as_pointer())
    value = builder.load(builder.gep(whole, [INT32(0), INT32(kind.target.fields.index(name))]))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


lower_getattr_generic(_Reference)(_field)


@operation
def reference(typing: Any, given: Any) -> Any:
    """It has the same fields, and lasts until the caller returns. Only `called` functions may read it. None stays."""
    if given == types.none:
        return given(given), lambda context, builder, sig, args: args[0]

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, args[0]), ir.IntType(8).as_pointer())

    return _Reference(given)(given), build
