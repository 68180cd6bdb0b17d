"""A record as words: for the index, an embedding model, a prompt or a line of output."""
