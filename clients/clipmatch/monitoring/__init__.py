"""Live streams, recorded channels and duplicates."""
