"""From many agents' claims to the most probable value."""
