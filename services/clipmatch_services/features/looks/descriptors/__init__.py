"""One module for each descriptor, which defines DESCRIPTOR. Nothing else needs to know of a new one."""
