"""The descriptors that copy detection retrieves by."""
