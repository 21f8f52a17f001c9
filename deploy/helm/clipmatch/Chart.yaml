apiVersion: v2
name: clipmatch
description: Finds where a video clip appears in a library, to the frame.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"  # for gRPC probes
