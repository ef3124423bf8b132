"""Input parsing: files, streams, dicts, DataFrames and search indices to rows and stories."""
