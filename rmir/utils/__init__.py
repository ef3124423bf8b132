"""Utilities without domain logic: JIT compilation, threads, caching, numerics and timestamps."""
