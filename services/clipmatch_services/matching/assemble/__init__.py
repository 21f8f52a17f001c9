"""Stage 4: chooses among the segments, and groups them into occurrences or sources."""
