"""`graphknow serve`: the library over HTTP. Follow a request from app.py; the routes are in operations.py."""
