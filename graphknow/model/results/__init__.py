"""What callers get back, beside facts and documents."""
