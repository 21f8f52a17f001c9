# Required: the library, such as s3://bucket/clipmatch.
library: ""

s3:
  region: us-east-1
  # For a store other than AWS, such as https://minio.example:9000.
  endpoint: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty to use the service account's identity.
  credentialsSecret: ""
  serviceAccountAnnotations: {}

image:
  repository: clipmatch
  tag: ""  # the chart's appVersion
  pullSecrets: []

# Each of these names a Secret of yours. Where one is empty, the chart makes it, and keeps it across upgrades.
secrets:
  tls: ""  # tls.crt, tls.key and ca.crt, valid for the name of every Service
  tokens: ""  # tokens.toml
  serviceToken: ""  # service-token
# To search other archives: a Secret of yours with peers.toml, and any certificates that it names by file name.
# Set networkPolicy.peers too.
peersSecret: ""
# More DNS names for the certificate that the chart makes.
extraNames: []

# The address on which each pod listens: "[::]" for IPv6, or "$(POD_IP)".
listenHost: 0.0.0.0
clusterDomain: cluster.local
gatewayServiceType: ClusterIP
# Searches that each gateway runs at once.
concurrency: 8
drainSeconds: 120

autoscaling:
  enabled: true
  cpuPercent: 70

networkPolicy:
  enabled: true
  # Who may reach the gateway, and who may read the metrics. The default is any pod of the cluster.
  callers: [{ namespaceSelector: {} }]
  scrapers: [{ namespaceSelector: {} }]
  # Where the other archives are, such as [{ ipBlock: { cidr: 192.0.2.0/24 } }]. The gateway may call and answer them.
  peers: []

# `scratch` bounds /tmp, where the gateway and segmentation keep uploads: they refuse an upload that does not fit.
# To reserve that space on the node, also request ephemeral-storage.
# A pod works on as many cores as its CPU limit, or else its request. A decoder may take half of its memory limit.
services:
  gateway:
    { replicas: 2, maxReplicas: 8, scratch: 4Gi, resources: { requests: { cpu: 250m, memory: 256Mi }, limits: { memory: 1Gi } } }
  segmentation:
    { replicas: 2, maxReplicas: 32, scratch: 100Gi, resources: { requests: { cpu: "2", memory: 1Gi }, limits: { memory: 8Gi } } }
  features:
    { replicas: 2, maxReplicas: 16, scratch: 64Mi, resources: { requests: { cpu: "1", memory: 512Mi }, limits: { memory: 2Gi } } }
  index:
    { replicas: 2, maxReplicas: 8, scratch: 20Gi, resources: { requests: { cpu: "1", memory: 2Gi }, limits: { memory: 4Gi } } }
  matching:
    { replicas: 2, maxReplicas: 16, scratch: 64Mi, resources: { requests: { cpu: "1", memory: 512Mi }, limits: { memory: 2Gi } } }

# Replicas of the features service that run only the larger models of `clipmatch describe`, so that those take nothing
# from searches. They need an image that was built with `--build-arg DESCRIBE=1`, as they may download nothing.
describer:
  enabled: false
  imageTag: ""  # the chart's appVersion, followed by -describe
  replicas: 1
  maxReplicas: 8  # more than `concurrency` for each gateway would stand idle
  scratch: 256Mi
  resources: { requests: { cpu: "4", memory: 3Gi }, limits: { memory: 6Gi } }

# Index replicas of their own for some collections, which they alone load. The `index` above serves the rest.
# A collection belongs to the first group that it fits. A group has the settings of `index`, and may override them.
# `cacheMb`, here or in `index`, is the memory for vector indexes: about 1 for each hour of video, and 1200 if unset.
indexGroups: []
#  - { name: "2025", collections: ["tv-2025-*"], cacheMb: 6000, resources: { requests: { memory: 10Gi }, limits: { memory: 12Gi } } }

# Buckets to add to the library. Each pod takes one share of the objects, and reads, decodes and stores them itself,
# with the credentials of `s3`. A source with a `schedule` is a CronJob, and any other a Job that runs once.
ingest:
  sources: {}
  #  archive: { source: s3://media/archive, collection: archive, shards: 100 }
  #  tv: { source: s3://media/tv, collection: tv-2026, schedule: "*/30 * * * *", args: [--time-pattern=%Y%m%d-%H%M%S] }
  # Each source may override these.
  defaults:
    collection: default
    shards: 4
    parallelism: 0  # pods at once; 0 is one for each shard
    retries: 5  # of each shard
    args: []  # further options of `clipmatch add`
    scratch: 100Gi  # for the objects that are being decoded: one for each core, and one more
    resources: { requests: { cpu: "2", memory: 2Gi }, limits: { memory: 8Gi } }
