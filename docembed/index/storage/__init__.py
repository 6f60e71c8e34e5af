"""All SQL: the schema and the stores."""
