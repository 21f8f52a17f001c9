"""Measurements that anyone can rerun; see docs/benchmarks.md."""
