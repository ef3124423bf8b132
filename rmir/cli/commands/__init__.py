"""Typer commands, a module per feature. A command's docstring is its help text."""
