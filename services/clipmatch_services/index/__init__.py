"""The index service: the library, as Lance tables in a folder or on S3. docs/library.md describes the format."""

import os

# Read when Lance is imported. It would print its warnings, none of which a user can act on, to standard error.
os.environ.setdefault("LANCE_LOG", "error")
