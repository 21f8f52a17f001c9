"""The public API. It passes streams along between the other services."""
