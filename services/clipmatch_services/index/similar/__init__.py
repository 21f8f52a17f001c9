"""The tables of look-alike search, which are derived from stored content when a query first needs them."""
