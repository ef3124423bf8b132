"""Streaming detection: reads pipes, files, directories and feeds continuously, and emits alerts."""
