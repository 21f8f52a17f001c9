"""Builds the answers that `exports.save` takes."""

from clipmatch.render.answers import Answer, VideoRange, by_query, video_ranges

__all__ = ["Answer", "VideoRange", "by_query", "video_ranges"]
