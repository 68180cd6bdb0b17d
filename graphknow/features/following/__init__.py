"""Subscriptions: the changes that follow from the ledger and the clock, and the places of named ones."""
