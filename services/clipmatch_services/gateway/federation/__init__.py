"""Federation: a gateway as one of several peers that share answers, and not libraries."""
