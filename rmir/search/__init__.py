"""Full-text search: query parsing, matching, ranking, spelling variants and snippets."""
