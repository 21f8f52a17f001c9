"""Sharing with other archives: fingerprint files, and search across peers."""
