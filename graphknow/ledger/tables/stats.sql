-- Finds each type and set of fields that a graph holds without reading all its records: see census.py.
CREATE INDEX records_by_layout ON records (graph, type, layout) WHERE layout IS NOT NULL;
