-- Things that are kept outside the store, each with the events between which it was registered.
CREATE TABLE elsewhere (
    since INTEGER PRIMARY KEY,
    until INTEGER,
    iri TEXT NOT NULL,
    graph TEXT NOT NULL,
    layer TEXT NOT NULL,
    type TEXT,
    owner TEXT NOT NULL,
    created INTEGER NOT NULL
);
CREATE INDEX elsewhere_by_iri ON elsewhere (iri);
CREATE INDEX elsewhere_by_type ON elsewhere (type);
CREATE INDEX elsewhere_by_until ON elsewhere (until) WHERE until IS NOT NULL;

-- A checksum of each class that a listed document or piece of RDF gives to a node.
-- None of the record's named nodes sorts before `first`.
CREATE TABLE listed_classes (
    class INTEGER, first TEXT, record INTEGER, PRIMARY KEY (class, first, record)
) WITHOUT ROWID;
