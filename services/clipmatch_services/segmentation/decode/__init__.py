"""From a file's bytes to small pictures and sound on one clock."""
