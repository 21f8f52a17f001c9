"""Runs the services: as a server, or embedded in the caller's process."""
