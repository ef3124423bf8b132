"""Background corpora: term statistics built from a user's files, and their comparison."""
