"""Jobs on whole documents and collections."""
