"""JIT-compiled kernels, in their own package so that editing a model recompiles nothing."""
