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
    """The Numba type of the address of a named tuple, whose type is `target`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """The short name that stands for this type in symbols, in place of one that lists every field."""
        return self.target.instance_class.__name__, ()


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    """Tells Numba that a reference is a plain pointer."""

    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, ir.IntType(8).as_pointer())


class _FieldTypes(AttributeTemplate):
    """Tells Numba the type of each field that is read through a reference."""

    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return dict(zip(kind.target.fields, kind.target.types, strict=True)).get(name)


infer_getattr(_FieldTypes)


def _load_field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    fields = builder.bitcast(address, context.get_value_type(kind.target).as_pointer())
    value = builder.load(builder.gep(fields, [INT32(0), INT32(kind.target.fields.index(name))]))
    # A tuple never changes, so LLVM may keep the field in a register across writes to arrays.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


lower_getattr_generic(_Reference)(_load_field)


@operation
def reference(typing: Any, named_tuple: Any) -> Any:
    """A stand-in for a named tuple that has the same fields, but is passed as one pointer. None stays None.

    It lasts until the caller returns. Only `called` functions may read it: its fields are loaded as values that never
    change, so an inlined load could be moved ahead of the store that sets them.
    """
    if named_tuple == types.none:
        return types.none(named_tuple), lambda context, builder, sig, args: args[0]

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        copy_on_stack = cgutils.alloca_once_value(builder, args[0])
        return builder.bitcast(copy_on_stack, ir.IntType(8).as_pointer())

    return _Reference(named_tuple)(named_tuple), build
