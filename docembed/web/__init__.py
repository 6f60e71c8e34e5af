"""The explorer: a local web page and JSON API, and the map of a collection. It needs the `web` extra."""
