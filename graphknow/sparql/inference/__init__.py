"""Inference: axioms by rewriting a query, and rules by running them on the triples that they read."""
