"""Stage 1: finds the places in the library that look like the query, and prunes them by maximum matching."""
