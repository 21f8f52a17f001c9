"""Tables on Lance, in a folder or on S3."""
