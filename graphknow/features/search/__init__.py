"""Search by words and by meaning, and text for a prompt."""
