"""Fault injection: after any failure, a rerun gives the result of an uninterrupted run."""
