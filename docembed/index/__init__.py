"""A searchable collection on disk: storage, ingestion, search and analysis."""
