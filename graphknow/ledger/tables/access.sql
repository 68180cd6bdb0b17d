CREATE TABLE graphs (iri TEXT PRIMARY KEY, creator TEXT NOT NULL, since INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX graphs_by_creator ON graphs (creator);

-- `agent` is an IRI or '*'; `level` is 'read' or 'write'.
CREATE TABLE grants (agent TEXT, graph TEXT, level TEXT NOT NULL, PRIMARY KEY (agent, graph)) WITHOUT ROWID;

-- `seq` is the event whose body holds the description.
CREATE TABLE agents (iri TEXT PRIMARY KEY, role TEXT, seq INTEGER NOT NULL) WITHOUT ROWID;
