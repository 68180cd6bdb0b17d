-- Words only: the text itself stays in the record. text_index.py says what a rowid holds.
CREATE VIRTUAL TABLE text_words USING fts5(words, content='', columnsize=0, tokenize='porter ascii');
CREATE VIRTUAL TABLE text_occurrences USING fts5vocab(text_words, instance);

-- The number that stands for each graph in a rowid, and how many entries the graph has.
CREATE TABLE text_graphs (number INTEGER PRIMARY KEY, graph TEXT NOT NULL UNIQUE, entries INTEGER NOT NULL);

-- The nodes that have a label or a description in a piece of loaded RDF, by that piece's sequence number.
CREATE TABLE text_nodes (number INTEGER PRIMARY KEY, seq INTEGER NOT NULL, subject TEXT NOT NULL);
CREATE INDEX text_nodes_by_seq ON text_nodes (seq);

-- Entities by the words of their names. `record` gave the label, or is 0 for the name in the IRI itself.
CREATE TABLE text_names (
    words TEXT, iri TEXT, record INTEGER, uses INTEGER NOT NULL, PRIMARY KEY (words, iri, record)
) WITHOUT ROWID;

-- The turns and passages, by their rowid in text_words. `sequence` and `speaker` are digests.
CREATE TABLE text_places (
    key INTEGER PRIMARY KEY, sequence INTEGER NOT NULL, position REAL NOT NULL, speaker INTEGER NOT NULL,
    asks INTEGER NOT NULL
);
