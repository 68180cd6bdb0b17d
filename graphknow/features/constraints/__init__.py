"""Schemas, shapes and validation."""
