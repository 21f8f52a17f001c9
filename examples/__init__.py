"""Programs that show clipmatch at work."""
