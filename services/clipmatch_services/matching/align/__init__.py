"""Stage 2: lays the query on a candidate in space and in time, and measures how well they agree. It decides nothing."""
