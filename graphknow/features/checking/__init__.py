"""Registers schemas and shapes, and validates what is stored."""
