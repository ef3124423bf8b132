"""Read-only views of a store: filtered listings, burst scores, timelines and detail views."""
