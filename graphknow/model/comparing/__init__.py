"""Which facts repeat or contradict one another."""
