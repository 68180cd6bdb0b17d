"""Conversations as turns, and documents as passages."""
