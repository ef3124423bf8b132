"""Runs the detector over a store: ingestion, the single pass, refinement and summaries."""
