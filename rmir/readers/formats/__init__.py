"""One parser per file format. Story formats yield (line or row number, row) tuples."""
