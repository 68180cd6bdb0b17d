"""Other programs' ways into a store."""
