"""What users can do. Each module is handed a caller, and does one job for it."""
