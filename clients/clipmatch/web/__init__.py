"""The local web page, and the keyframe rows that it shares with the HTML report."""
