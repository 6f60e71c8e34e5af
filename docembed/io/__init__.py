"""File input and output: sources, readers, labels and vector files."""
