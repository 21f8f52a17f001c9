"""The matcher on a live stream."""
