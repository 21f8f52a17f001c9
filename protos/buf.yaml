version: v2
lint:
  use: [STANDARD, COMMENTS]
  ignore_only:
    # The gateway passes the library's, the concept and the monitoring calls on unchanged.
    RPC_REQUEST_RESPONSE_UNIQUE: [clipmatch/v1/concepts.proto, clipmatch/v1/gateway.proto, clipmatch/v1/index.proto, clipmatch/v1/monitoring.proto]
    RPC_RESPONSE_STANDARD_NAME: [clipmatch/v1/monitoring.proto]
