-- What listed records have in common: see layouts.py.
CREATE TABLE layouts (
    number INTEGER PRIMARY KEY,
    graph TEXT NOT NULL,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    other_types TEXT NOT NULL,
    predicate TEXT NOT NULL,
    fields TEXT NOT NULL,
    UNIQUE (graph, kind, type, other_types, predicate, fields)
);
CREATE INDEX records_by_layout ON records (layout) WHERE layout IS NOT NULL;

-- How many records each owner has with each layout, whatever has happened to them since.
CREATE TABLE layout_sizes (
    layout INTEGER, owner TEXT, size INTEGER NOT NULL, PRIMARY KEY (layout, owner)
) WITHOUT ROWID;
