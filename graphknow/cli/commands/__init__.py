"""One module a command: `graphknow NAME` is `command` in NAME.py."""
