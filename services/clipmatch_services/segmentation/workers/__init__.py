"""The worker processes that decode, so that a bad file cannot take the service down."""
