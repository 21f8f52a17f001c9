"""The index service: the library, as Lance tables in a folder or on S3. docs/library.md describes the format."""
