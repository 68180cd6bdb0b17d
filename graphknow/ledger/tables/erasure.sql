-- The events whose bodies were deleted, and the event that deleted each.
CREATE TABLE erased (seq INTEGER PRIMARY KEY, by INTEGER NOT NULL);
CREATE INDEX erased_by ON erased (by);
