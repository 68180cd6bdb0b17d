"""The demo: a story that is acted out on a store, and the data for it."""
