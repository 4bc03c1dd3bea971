"""The terms of entropy, for lanes, in single precision."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from whytree.kernels.compiler.jit import inlined
from whytree.kernels.compiler.lanes import Lanes, as_float32, multiply_add, same_bits

FLOAT32_MANTISSA_BITS = 23
FLOAT32_BIAS = 127
_FLOAT32_ONE = FLOAT32_BIAS << FLOAT32_MANTISSA_BITS  # the bits of 1.0
_FLOAT32_STEP = 2.0**-FLOAT32_MANTISSA_BITS

# log2(1 + t) - t, from 0 to 1, is t (1 - t) times a curve that a cubic fits. The product is right to 5e-5, and is
# exact at each power of two. These are its coefficients from t up, rounded so that every machine finds the same.
_CUBIC = Chebyshev.interpolate(lambda t: (np.log2(1 + t) - t) / (t * (1 - t)), 3, (0, 1)).convert(kind=Polynomial)
_Q0, _Q1, _Q2, _Q3, _Q4 = (Polynomial(_CUBIC.coef.round(7)) * Polynomial([1, -1])).coef.tolist()


@inlined
def x_log_x(x: Lanes) -> Lanes:
    """x * log2(x), and 0 for 0. A float's bits are its exponent plus the t in 1 + t, which is most of its logarithm."""
    bits = same_bits(x)
    t = same_bits(bits & ((1 << FLOAT32_MANTISSA_BITS) - 1) | _FLOAT32_ONE) - 1
    rest = multiply_add(multiply_add(multiply_add(multiply_add(t, _Q4, _Q3), t, _Q2), t, _Q1), t, _Q0) * t
    return x * multiply_add(as_float32(bits - _FLOAT32_ONE), _FLOAT32_STEP, rest)
