"""The command line. Each command parses its options, calls the archive and prints the result."""
