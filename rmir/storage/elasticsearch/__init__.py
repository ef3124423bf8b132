"""The `Store` implementation for Elasticsearch and OpenSearch."""
