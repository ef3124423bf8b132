"""Bit flags for the position and the class of a term."""

IN_TITLE, IN_LEAD, IS_NAME, IS_LOCATION, IS_NUMBER = 1, 2, 4, 8, 16
