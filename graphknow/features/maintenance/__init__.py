"""Backup, check, erase, forget and prune."""
