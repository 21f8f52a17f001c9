"""The page's requests, one blueprint for each part. Most answers are pieces of HTML."""
