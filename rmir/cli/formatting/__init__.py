"""Human-readable terminal output: tables, detail views and status messages."""
