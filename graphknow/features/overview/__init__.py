"""Finding one's way in a store: what it holds, what a node links to, and why a result is empty."""
