"""Cache prefetching and a vectorizable logarithm, for compiled code."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic

from rmir.utils.jit import jit_inline

_CACHE_LINE_BYTES = 64
_SQRT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
_MANTISSA_BITS = 23
_ONE, _LOG_2 = np.float32(1), np.float32(np.log(2))
_C1, _C3, _C5, _C7 = (np.float32(2 / power) for power in (1, 3, 5, 7))


def get_byte_range(dtype: np.dtype[np.void], name: str, count: int) -> tuple[int, int]:
    """Return the byte offsets in `dtype` of the first `count` elements of the field `name`."""
    assert dtype.fields
    start = dtype.fields[name][1]
    return start, start + count * dtype[name].base.itemsize


def _type_prefetch(_: object, record: Any, byte_range: Any) -> Any:
    def emit_prefetch(context: Any, builder: Any, _: object, arguments: Any) -> Any:
        data = builder.bitcast(arguments[0], cgutils.voidptr_t)
        start, end = cgutils.unpack_tuple(builder, arguments[1])
        signature = ir.FunctionType(ir.VoidType(), [data.type, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # read, all cache levels, data
        step = start.type(_CACHE_LINE_BYTES)
        with cgutils.for_range_slice(builder, start, end, step) as (offset, _):
            builder.call(prefetch, [builder.gep(data, [offset]), *hints])
        builder.call(prefetch, [builder.gep(data, [builder.sub(end, end.type(1))]), *hints])
        return context.get_dummy_value()

    return types.void(record, UniTuple(types.int64, 2)), emit_prefetch


# prefetch_bytes(record, (start, end)) starts loading those bytes of `record` into the CPU cache.
prefetch_bytes = intrinsic(_type_prefetch)


@jit_inline
def compute_log(value: float) -> float:
    """Return the natural logarithm of the positive `value`, to single precision.

    Unlike a call to the C library, it inlines and vectorizes. With value = m * 2 ** e and
    s = (m - 1) / (m + 1), log(value) = e * log(2) + 2 * (s + s**3 / 3 + s**5 / 5 + ...).
    """
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    s = (mantissa - _ONE) / (mantissa + _ONE)
    z = s * s
    return np.float32(exponent) * _LOG_2 + s * (_C1 + z * (_C3 + z * (_C5 + z * _C7)))  # type: ignore[return-value]
