"""Selects a part of a store, for reports, exports and briefings."""
