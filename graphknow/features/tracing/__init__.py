"""Why the store holds something, what depends on it, who changed it, and what repeats it."""
