"""The JIT-compiled scoring loop, in its own package so that editing tracks recompiles nothing."""
