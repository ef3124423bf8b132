"""Topic tracking: adaptive filtering of a store's stories against user-defined topics."""
