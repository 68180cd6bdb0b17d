"""The record: events and the state tables that follow from them, in SQLite. All SQL lives here."""
