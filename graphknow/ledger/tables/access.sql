CREATE TABLE graphs (iri TEXT PRIMARY KEY, creator TEXT NOT NULL, since INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX graphs_by_creator ON graphs (creator);

-- `agent` is an IRI or '*'; `level` is 'read' or 'write'.
CREATE TABLE grants (agent TEXT, graph TEXT, level TEXT NOT NULL, PRIMARY KEY (agent, graph)) WITHOUT ROWID;
CREATE INDEX grants_by_graph ON grants (graph);

-- A row for each registration; the last one holds. The body of event `seq` is the description.
CREATE TABLE agents (iri TEXT, role TEXT, seq INTEGER, PRIMARY KEY (iri, seq)) WITHOUT ROWID;
