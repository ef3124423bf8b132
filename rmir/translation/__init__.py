"""Matches English and Chinese stories, by translating Chinese terms through a lexicon."""
