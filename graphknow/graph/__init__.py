"""The graph: a projection of the ledger into Oxigraph, and SPARQL over it."""
