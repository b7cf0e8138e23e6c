"""Sixteen numbers as one Numba value, so that a kernel is vectorised whatever the optimiser thinks.

These are LLVM's portable vectors: it maps them to the registers that the machine has. Nothing here checks
bounds, and arrays must be C-ordered.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

Lanes = Any
"""In a kernel: a value that takes + - * / with another of its kind or, if it holds integers, & | ^."""


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _define_operator(symbol: Callable[..., Any], instruction: str, *flags: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, _LanesType) and a == b else None)
    lower_builtin(symbol, _LanesType, _LanesType)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values, flags=flags)
    )


_define_operator(operator.add, "fadd", "contract")
_define_operator(operator.sub, "fsub", "contract")
_define_operator(operator.mul, "fmul", "contract")
_define_operator(operator.truediv, "fdiv", "contract")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable in kernels. `result` maps its argument types to its own."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, __: Any, packed: Any) -> Any:
                values = [
                    context.make_array(kind)(context, builder, value).data
                    if isinstance(kind, types.Array)
                    else value
                    for kind, value in zip(kinds, cgutils.unpack_tuple(builder, packed[0]), strict=True)
                ]
                return emit(builder, *values)

            return result(*kinds)(types.StarArgTuple(kinds)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


_reads = _operation(lambda array, _: _LanesType(array.dtype))
_computes = _operation(lambda first, *_: first)
_counts = _operation(lambda *_: types.int64)


def _line(builder: Any, array: Any, line: Any) -> Any:
    start = builder.gep(array, [builder.mul(line, line.type(LANES))])
    return builder.bitcast(start, ir.VectorType(array.type.pointee, LANES).as_pointer())


def _everywhere(builder: Any, number: Any) -> Any:
    empty, index = ir.VectorType(number.type, LANES)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(empty, number, index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, LANES)(None))


def _call(builder: Any, name: str, a: Any) -> Any:
    name = f"llvm.{name}.v{LANES}{a.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type]), name)
    return builder.call(function, [a])


@_reads
def load(builder: Any, array: Any, line: Any) -> Any:
    """A line of an array that is `LANES` wide."""
    return builder.load(_line(builder, array, line), align=4)


@_operation(lambda first, *_: types.none)
def store(builder: Any, array: Any, line: Any, a: Any) -> None:
    builder.store(a, _line(builder, array, line), align=4)


@_operation(lambda *_: types.none)
def prefetch(builder: Any, array: Any, position: Any) -> None:
    """Ask for an element that will be read soon, by its position in the flattened array, or past its end."""
    address, word = builder.bitcast(builder.gep(array, [position]), cgutils.voidptr_t), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(2), word(1)])


@_reads
def spread(builder: Any, array: Any, position: Any) -> Any:
    """One element, by its position in the flattened array, in every lane."""
    return _everywhere(builder, builder.load(builder.gep(array, [position])))


@_computes
def full_like(builder: Any, a: Any, number: Any) -> Any:
    is_narrower = a.type.element != number.type
    return _everywhere(builder, builder.fptrunc(number, a.type.element) if is_narrower else number)


@_computes
def least(builder: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_computes
def greatest(builder: Any, a: Any, b: Any) -> Any:
    """`b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_computes
def where_below(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`otherwise` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_computes
def absolute(builder: Any, a: Any) -> Any:
    return _call(builder, "fabs", a)


@_computes
def root(builder: Any, a: Any) -> Any:
    return _call(builder, "sqrt", a)


@_counts
def at_most(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a <= b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES)), ir.IntType(64))


@_counts
def count_lanes(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_counts
def first_lane(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))
