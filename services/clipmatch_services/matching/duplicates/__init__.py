"""The matcher on a library against itself."""
