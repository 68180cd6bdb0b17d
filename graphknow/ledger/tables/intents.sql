-- A row holds from event `seq` until event `ended`, and a renewal starts another.
-- The body of event `taken` is the purpose.
CREATE TABLE intents (
    seq INTEGER PRIMARY KEY,
    ended INTEGER,
    taken INTEGER NOT NULL,
    graph TEXT NOT NULL,
    iri TEXT NOT NULL,
    holder TEXT NOT NULL,
    until INTEGER NOT NULL
);
CREATE UNIQUE INDEX intents_by_iri ON intents (graph, iri) WHERE ended IS NULL;
CREATE INDEX intents_by_time ON intents (graph, until) WHERE ended IS NULL;
