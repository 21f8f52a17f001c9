"""Media in S3 buckets. The client reads it, with its own credentials: no server opens a URL."""

from clipmatch.buckets.listing import media_objects
from clipmatch.buckets.objects import S3Object, is_url, object_of

__all__ = ["S3Object", "is_url", "media_objects", "object_of"]
