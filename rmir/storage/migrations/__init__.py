"""Upgrades the stores of format 1, which rmir 0.1.0 wrote.

Format 2 extends format 1: vectors may be in the compact form, and the term statistics and the
checkpoint have more fields, which read as their defaults where they are missing. So the migration
rewrites no story or vector, and takes constant time. A writer runs it on acquiring the lock, before
any other write. Readers never run it, so they must not depend on what it adds.
"""
