"""Rules, and the reasons for what is inferred."""
