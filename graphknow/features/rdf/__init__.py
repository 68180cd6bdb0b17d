"""Loaded RDF: `load`, `export`, `update` and `graphs.drop`."""
