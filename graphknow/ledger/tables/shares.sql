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
