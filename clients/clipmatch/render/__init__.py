"""Results as HTML, for the web page and for the report."""
