"""What the hand-written instructions are made from: LLVM's types, and loads and stores of vectors."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
instruction: Callable[[Callable[..., Any]], Any] = intrinsic


def load(builder: Any, pointer: Any, width: int, at: Any = 0, element: Any = None) -> Any:
    """`width` cells from `at` on, as they are or as the bits of another `element`."""
    vector = ir.VectorType(element or pointer.type.pointee, width)
    return builder.load(_address(builder, pointer, at, vector), align=1, typ=vector)


def store(builder: Any, values: Any, pointer: Any, at: Any = 0) -> None:
    builder.store(values, _address(builder, pointer, at, values.type), align=1)


def spread(builder: Any, value: Any, width: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, width)(None), value, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, width)(None))


def builtin(builder: Any, name: str, *vectors: Any) -> Any:
    """One of LLVM's functions of floats, such as `fabs`."""
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f64")
    return builder.call(function, vectors)


def _address(builder: Any, pointer: Any, at: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [I64(at) if isinstance(at, int) else at]), vector.as_pointer())
