"""The gRPC plumbing that the SDK and the services share."""
