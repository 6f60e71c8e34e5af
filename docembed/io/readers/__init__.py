"""One reader per file format. `formats.FORMATS` maps suffixes to them."""
