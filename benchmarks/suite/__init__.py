"""The parts of everything.py: the data, the operations, and the interfaces that they go through."""
