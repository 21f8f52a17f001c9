version: v2
lint:
  use: [STANDARD, COMMENTS]
  ignore_only:
    # The gateway passes the concept calls on unchanged.
    RPC_REQUEST_RESPONSE_UNIQUE: [clipmatch/v1/concepts.proto, clipmatch/v1/gateway.proto]
