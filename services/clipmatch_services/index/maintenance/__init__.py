"""Compaction, indexing and the removal of dead rows."""
