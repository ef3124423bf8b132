"""Persistence of stories, events and topics: the `Store` protocol and its two backends."""
