"""JSON-LD documents in the store: putting them, their contexts, and framing."""
