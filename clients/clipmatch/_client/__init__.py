"""The implementation of `Library`: one module for each group of its methods."""
