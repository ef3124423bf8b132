"""The benchmarks of `scripts/benchmark.py`, and the programs that they run."""
