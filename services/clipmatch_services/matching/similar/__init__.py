"""The rankers of look-alike search: feedback, clip similarity by appearance, and rank fusion."""
