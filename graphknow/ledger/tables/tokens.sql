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
