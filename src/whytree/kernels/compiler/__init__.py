"""The decorators and primitives that kernels are written with. Only this folder imports Numba."""
