"""A look at a write before it is committed."""
