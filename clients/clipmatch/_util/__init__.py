"""Small helpers that know nothing of libraries or servers."""
