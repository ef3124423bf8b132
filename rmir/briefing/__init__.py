"""The daily briefing: the most widely reported events of a period."""
