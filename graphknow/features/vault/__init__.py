"""Obsidian vaults, in and out."""
