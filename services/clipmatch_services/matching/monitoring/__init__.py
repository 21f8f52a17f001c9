"""The matcher over footage with no end in sight: live streams, and a library against itself."""
