"""Decodes a file once, into shots, keyframes and the motion and sound tracks."""
