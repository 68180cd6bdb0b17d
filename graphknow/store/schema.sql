-- The record of every change. All other tables follow from this one.
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    -- The last event that changed rules or access, so that one read tells whether caches hold.
    config INTEGER NOT NULL,
    chain BLOB NOT NULL,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    header BLOB NOT NULL,
    body_hash BLOB NOT NULL,
    salt BLOB,
    body BLOB
);

-- Events that are older than the one before them, with the times of the two. Between these, times rise.
CREATE TABLE clock_steps (seq INTEGER PRIMARY KEY, before INTEGER NOT NULL, after INTEGER NOT NULL);

-- Events after which a projection must be built afresh.
CREATE TABLE epochs (seq INTEGER PRIMARY KEY);

-- Schemas, shapes, contexts, templates and the policy, each with the events between which it held.
CREATE TABLE rules (since INTEGER PRIMARY KEY, until INTEGER, kind TEXT NOT NULL, key TEXT NOT NULL);

CREATE TABLE graphs (iri TEXT PRIMARY KEY, creator TEXT NOT NULL, since INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX graphs_by_creator ON graphs (creator);

-- `agent` is an IRI or '*'; `level` is 'read' or 'write'.
CREATE TABLE grants (agent TEXT, graph TEXT, level TEXT NOT NULL, PRIMARY KEY (agent, graph)) WITHOUT ROWID;
CREATE INDEX grants_by_graph ON grants (graph);

-- A row for each registration; the last one holds. The body of event `seq` is the description.
CREATE TABLE agents (iri TEXT, role TEXT, seq INTEGER, PRIMARY KEY (iri, seq)) WITHOUT ROWID;

-- An index of the events that stored records. Its columns narrow a search; standing.py has the last word.
CREATE TABLE records (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    graph TEXT NOT NULL,
    id TEXT NOT NULL,
    owner TEXT NOT NULL,
    type TEXT NOT NULL,
    subject TEXT,
    time INTEGER NOT NULL,
    expires INTEGER,
    valid_from INTEGER,
    valid_to INTEGER,
    confidence REAL,
    anchor INTEGER NOT NULL,
    draft INTEGER NOT NULL,
    -- Null until the record is listed: see indexes/indexing.py.
    layout INTEGER,
    retired TEXT,
    -- Null until something happens to the record.
    standing BLOB,
    -- The event that published it, if it was a draft.
    published INTEGER,
    -- The branch in which it was written, or 0.
    branch INTEGER NOT NULL
);
CREATE INDEX records_by_id ON records (id, retired IS 'replaced');
CREATE INDEX records_by_time ON records (graph, time) WHERE layout IS NOT NULL;
CREATE INDEX records_by_type ON records (graph, type, time) WHERE layout IS NOT NULL;
CREATE INDEX records_by_owner ON records (graph, owner, time) WHERE layout IS NOT NULL;
CREATE INDEX records_by_subject ON records (graph, subject, time) WHERE layout IS NOT NULL AND subject IS NOT NULL;
-- In twenty bands, each in order of time, so that the newest confident records are found at once.
CREATE INDEX records_by_confidence ON records (graph, CAST(confidence * 20 AS INTEGER), time, seq, confidence)
    WHERE layout IS NOT NULL AND confidence >= 0.6;
CREATE INDEX records_by_anchor ON records (anchor) WHERE layout IS NOT NULL;
CREATE INDEX records_by_expiry ON records (expires) WHERE layout IS NOT NULL AND expires IS NOT NULL;
CREATE INDEX records_of_drafts ON records (graph) WHERE draft;
CREATE INDEX records_of_rdf ON records (graph) WHERE kind = 'rdf';

-- Every record up to this sequence number is listed, which means that it has entered the search indexes.
CREATE TABLE listed (seq INTEGER NOT NULL);
INSERT INTO listed VALUES (0);

-- A checksum for each (graph, path, value) of a record. FTS5 takes scattered keys faster than a B-tree.
CREATE VIRTUAL TABLE field_values USING fts5(sums, content='', columnsize=0, detail=none, tokenize='ascii');
-- A look-up reads a page of every segment, so keep both small.
INSERT INTO field_values (field_values, rank) VALUES ('crisismerge', 3), ('pgsz', 500);

-- The standing that a record had before event `until`.
CREATE TABLE past (
    record INTEGER, until INTEGER, standing BLOB, retired TEXT, PRIMARY KEY (record, until)
) WITHOUT ROWID;
CREATE INDEX past_by_until ON past (until);

CREATE TABLE links (target TEXT, relation TEXT, record INTEGER, PRIMARY KEY (target, relation, record)) WITHOUT ROWID;

-- The nodes that documents, relations and loaded RDF describe. `link` is 0 unless it is a relation.
CREATE TABLE names (
    iri TEXT, link INTEGER, unretired INTEGER, record INTEGER, PRIMARY KEY (iri, link, unretired, record)
) WITHOUT ROWID;

-- The W3C PROV triples of documents, relations and loaded RDF that lineage follows: see derivations.py.
CREATE TABLE derivations (
    subject TEXT, step TEXT, object TEXT, record INTEGER, PRIMARY KEY (subject, step, object, record)
) WITHOUT ROWID;
CREATE INDEX derivations_by_object ON derivations (object, step);

-- What each event is about, except those that add records: an IRI, its digest, or a record's number.
CREATE TABLE mentions (name TEXT, event INTEGER, PRIMARY KEY (name, event)) WITHOUT ROWID;

-- Tells at once that a store has no merges, which spares lineage a look-up for each fact.
CREATE INDEX links_of_merges ON links (relation) WHERE relation = 'merged_into';

-- The actors, kinds and graphs in each finished block of events: see indexes/mentions.py.
CREATE TABLE log_blocks (name TEXT, block INTEGER, PRIMARY KEY (name, block)) WITHOUT ROWID;

-- The ids of the records that have ever fallen, and of all that derives from one. Nothing else can be tainted.
CREATE TABLE suspects (id TEXT PRIMARY KEY) WITHOUT ROWID;
-- The events that may have changed the taint of a record with this id, or what it passes on.
CREATE TABLE taint_changes (seq INTEGER, id TEXT, PRIMARY KEY (seq, id)) WITHOUT ROWID;

-- The declared prefixes, each for the readers of one graph.
CREATE TABLE prefixes (since INTEGER PRIMARY KEY, name TEXT NOT NULL, iri TEXT NOT NULL, graph TEXT NOT NULL, owner TEXT NOT NULL);

-- The rows of each named source's last load, as digests, with the records that stand for them.
CREATE TABLE source_rows (source TEXT, record INTEGER, row INTEGER NOT NULL, PRIMARY KEY (source, record)) WITHOUT ROWID;
-- The rows of format 1 that a source has taken for its own.
CREATE TABLE adopted (record INTEGER PRIMARY KEY);
-- Where each source was last loaded.
CREATE TABLE source_places (source TEXT PRIMARY KEY, place TEXT NOT NULL) WITHOUT ROWID;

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

-- The events whose bodies were deleted, and the event that deleted each.
CREATE TABLE erased (seq INTEGER PRIMARY KEY, by INTEGER NOT NULL);
CREATE INDEX erased_by ON erased (by);

-- The events whose header or body was rewritten, and each event that holds a replacement: see redaction.py.
CREATE TABLE rewritten (seq INTEGER, is_body INTEGER, by INTEGER, PRIMARY KEY (seq, is_body, by)) WITHOUT ROWID;

-- `effect` is 'counted', 'repeat' or 'own'. The note and the evidence stay in the body of the event `seq`.
CREATE TABLE feedback (
    record INTEGER,
    agent TEXT,
    kind TEXT,
    seq INTEGER,
    effect TEXT NOT NULL,
    PRIMARY KEY (record, agent, kind, seq)
) WITHOUT ROWID;

-- What the standing facts say of their exclusive fields, as keyed hashes. claims.py explains the order.
CREATE TABLE claims (
    type INTEGER,
    question INTEGER,
    graph TEXT,
    place INTEGER,
    lapse INTEGER,
    span INTEGER,
    bin INTEGER,
    value INTEGER,
    record INTEGER,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (type, question, graph, place, lapse, span, bin, value, record)
) WITHOUT ROWID;

-- The same claims in order of their start, those of drafts and retired facts too: see succession.py.
CREATE TABLE successions (
    type INTEGER,
    question INTEGER,
    start INTEGER,
    record INTEGER,
    value INTEGER NOT NULL,
    places TEXT NOT NULL,
    is_open INTEGER NOT NULL,
    PRIMARY KEY (type, question, start, record)
) WITHOUT ROWID;

-- The digests of the entities that claims link to, by which a merge finds those that it changes.
CREATE TABLE claim_links (name INTEGER, record INTEGER, PRIMARY KEY (name, record)) WITHOUT ROWID;

-- The facts that have a validity window or a scenario. `scenario` and a relation's `predicate` are digests, or 0.
CREATE TABLE windows (
    record INTEGER PRIMARY KEY,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    scenario INTEGER NOT NULL,
    predicate INTEGER NOT NULL
);
CREATE INDEX windows_by_predicate ON windows (predicate) WHERE predicate != 0;
CREATE INDEX windows_by_scenario ON windows (scenario) WHERE scenario != 0;
CREATE INDEX windows_by_start ON windows (start) WHERE predicate != 0;
CREATE INDEX windows_by_stop ON windows (stop) WHERE predicate != 0;

-- Each name that was merged into another, from event `since` until event `until`.
CREATE TABLE aliases (since INTEGER PRIMARY KEY, until INTEGER, alias TEXT NOT NULL, parent TEXT NOT NULL);
CREATE INDEX aliases_by_alias ON aliases (alias);
CREATE INDEX aliases_by_parent ON aliases (parent);
CREATE INDEX aliases_by_until ON aliases (until) WHERE until IS NOT NULL;

-- The events that resolved conflicts, each with the event that reopened it. One has `lapsed` if its winner fell.
CREATE TABLE decisions (
    seq INTEGER PRIMARY KEY, conflict TEXT NOT NULL, graph TEXT NOT NULL, reopened INTEGER, lapsed INTEGER NOT NULL
);
CREATE INDEX decisions_by_conflict ON decisions (conflict);

-- The events whose bodies hold calibrations.
CREATE TABLE calibrations (seq INTEGER PRIMARY KEY, graph TEXT NOT NULL);

-- A row holds from event `seq` until event `ended`, and a renewal starts another.
-- `node` is the digest of an IRI. The body of event `taken` has that IRI and the purpose.
CREATE TABLE intents (
    seq INTEGER PRIMARY KEY,
    ended INTEGER,
    taken INTEGER NOT NULL,
    graph TEXT NOT NULL,
    node TEXT NOT NULL,
    holder TEXT NOT NULL,
    until INTEGER NOT NULL
);
CREATE UNIQUE INDEX intents_by_node ON intents (graph, node) WHERE ended IS NULL;
CREATE INDEX intents_by_time ON intents (graph, until) WHERE ended IS NULL;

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
    class INTEGER, first TEXT, record INTEGER, is_rdf INTEGER NOT NULL, PRIMARY KEY (class, first, record)
) WITHOUT ROWID;
CREATE INDEX listed_classes_of_rdf ON listed_classes (class) WHERE is_rdf;

-- The predicates of the listed links in each graph, once for each direction.
CREATE TABLE listed_predicates (
    number INTEGER PRIMARY KEY,
    graph TEXT NOT NULL,
    predicate TEXT NOT NULL,
    incoming INTEGER NOT NULL,
    UNIQUE (graph, predicate, incoming)
);

-- How many links of a node a listed record has, the most confident records first: see indexes/edges.py.
CREATE TABLE listed_edges (
    node TEXT,
    predicate INTEGER,
    doubt INTEGER,
    record INTEGER,
    size INTEGER NOT NULL,
    sure_from INTEGER,
    sure_until INTEGER,
    PRIMARY KEY (node, predicate, doubt, record)
) WITHOUT ROWID;

-- The entities that any record names, under keys that other spellings share: see indexes/spellings.py.
CREATE TABLE listed_spellings (key TEXT, name TEXT, PRIMARY KEY (key, name)) WITHOUT ROWID;

-- The body of event `seq` is the frame. `revoked` is the event that ended the share early.
CREATE TABLE shares (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    graph TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    form TEXT NOT NULL,
    expires INTEGER NOT NULL,
    revoked INTEGER
);
CREATE INDEX shares_by_node ON shares (node, target);
CREATE INDEX shares_by_source ON shares (source);
CREATE INDEX shares_by_target ON shares (target);
CREATE INDEX shares_by_expiry ON shares (expires);
CREATE INDEX shares_by_revocation ON shares (revoked) WHERE revoked IS NOT NULL;

-- Each attempt to read through a share, counted from 1. `version` is null if it was refused.
CREATE TABLE share_reads (
    seq INTEGER PRIMARY KEY,
    share INTEGER NOT NULL,
    number INTEGER NOT NULL,
    version INTEGER,
    UNIQUE (share, number)
);

-- Named subscriptions, each from event `since` until event `until`. The body of event `filters` holds those.
-- `agent` is NULL for the operator.
CREATE TABLE subscriptions (
    since INTEGER PRIMARY KEY, until INTEGER, agent TEXT, name TEXT NOT NULL, filters INTEGER NOT NULL
);
CREATE INDEX subscriptions_by_name ON subscriptions (agent, name);

-- The position, as JSON, that a subscription had reached by event `seq`.
CREATE TABLE subscription_places (
    subscription INTEGER,
    seq INTEGER,
    position TEXT NOT NULL,
    PRIMARY KEY (subscription, seq)
) WITHOUT ROWID;

-- A change is set aside from event `since`, which describes it, until event `until`.
CREATE TABLE set_aside (since INTEGER PRIMARY KEY, until INTEGER, subscription INTEGER NOT NULL, retried INTEGER);
CREATE INDEX set_aside_by_subscription ON set_aside (subscription);
CREATE INDEX set_aside_to_retry ON set_aside (subscription) WHERE retried IS NOT NULL AND until IS NULL;

-- A token holds from event `seq` until event `revoked`, or the time `expires`. `agent` is NULL for the operator.
-- `hash` is the SHA-256 of the token, which is kept nowhere.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT,
    created INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    revoked INTEGER
) WITHOUT ROWID;

-- A branch has the number of the event that made it. `closed` is the event that merged or dropped it.
CREATE TABLE branches (number INTEGER PRIMARY KEY, name TEXT NOT NULL, creator TEXT NOT NULL, closed INTEGER);
CREATE INDEX branches_by_name ON branches (name) WHERE closed IS NULL;
CREATE TABLE branch_grants (branch INTEGER, agent TEXT, level TEXT NOT NULL, PRIMARY KEY (branch, agent)) WITHOUT ROWID;
CREATE TABLE branch_events (branch INTEGER, kind TEXT, seq INTEGER, PRIMARY KEY (branch, kind, seq)) WITHOUT ROWID;
-- The graphs that were first written in a branch.
CREATE TABLE branch_graphs (branch INTEGER, iri TEXT, creator TEXT NOT NULL, PRIMARY KEY (branch, iri)) WITHOUT ROWID;

-- The fields of a real record's standing that a branch has changed by event `seq`: see branches.py.
-- `retired` repeats that field: it is null if the branch has left it alone, and empty if it restored the record.
CREATE TABLE branch_standings (
    branch INTEGER,
    record INTEGER,
    seq INTEGER,
    changes BLOB NOT NULL,
    retired TEXT,
    PRIMARY KEY (branch, record, seq)
) WITHOUT ROWID;
CREATE INDEX branch_standings_by_record ON branch_standings (record);
CREATE INDEX branch_standings_raised ON branch_standings (branch) WHERE coalesce(retired, '') = '';
