"""Concept queries: their language, the files that users bring, and the SDK's methods."""
