"""The services behind clipmatch."""
