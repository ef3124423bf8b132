"""HTTP access to Elasticsearch and OpenSearch: credentials, retries and index operations."""
