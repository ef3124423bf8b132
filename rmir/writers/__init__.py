"""Output: JSON Lines, CSV, Excel and DataFrames, output path validation and atomic writes."""
