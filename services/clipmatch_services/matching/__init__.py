"""The matching service: finds, matches and proves."""
