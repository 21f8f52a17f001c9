"""Benchmarks of look-alike search, each through the SDK and beside its baselines."""
