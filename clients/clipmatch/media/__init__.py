"""Opens media files with PyAV, so that everything which reads one sees the same streams."""
