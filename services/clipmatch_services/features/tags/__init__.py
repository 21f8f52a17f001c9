"""The concepts that are found while a video is added."""
