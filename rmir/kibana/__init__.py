"""Builds and imports the Kibana data views, saved searches and dashboards of a server store."""
