# 100,000 hours: twenty weeks of thirty channels. docs/benchmarks.md has the estimate behind these numbers.
# The channels are in five sets, a to e, so that a week of one set is a collection of about 1,000 hours, such as tv-01-a.
library: s3://libraries/archive

# One group for each week: 5,000 hours in each replica.
indexGroups:
  - &week
    name: w01
    collections: ["tv-01-*"]
    replicas: 2
    maxReplicas: 8
    cacheMb: 6000
    resources: { requests: { cpu: "2", memory: 10Gi }, limits: { memory: 14Gi } }
  - { <<: *week, name: w02, collections: ["tv-02-*"] }
  - { <<: *week, name: w03, collections: ["tv-03-*"] }
  - { <<: *week, name: w04, collections: ["tv-04-*"] }
  - { <<: *week, name: w05, collections: ["tv-05-*"] }
  - { <<: *week, name: w06, collections: ["tv-06-*"] }
  - { <<: *week, name: w07, collections: ["tv-07-*"] }
  - { <<: *week, name: w08, collections: ["tv-08-*"] }
  - { <<: *week, name: w09, collections: ["tv-09-*"] }
  - { <<: *week, name: w10, collections: ["tv-10-*"] }
  - { <<: *week, name: w11, collections: ["tv-11-*"] }
  - { <<: *week, name: w12, collections: ["tv-12-*"] }
  - { <<: *week, name: w13, collections: ["tv-13-*"] }
  - { <<: *week, name: w14, collections: ["tv-14-*"] }
  - { <<: *week, name: w15, collections: ["tv-15-*"] }
  - { <<: *week, name: w16, collections: ["tv-16-*"] }
  - { <<: *week, name: w17, collections: ["tv-17-*"] }
  - { <<: *week, name: w18, collections: ["tv-18-*"] }
  - { <<: *week, name: w19, collections: ["tv-19-*"] }
  - { <<: *week, name: w20, collections: ["tv-20-*"] }

# A Job for each collection of the weeks that are over, and a CronJob for each of this week's.
ingest:
  defaults:
    shards: 4
    args: ["--time-pattern=%Y%m%d-%H%M%S"]
  sources:
    01-a: { source: s3://media/tv/01/a, collection: tv-01-a }
    01-b: { source: s3://media/tv/01/b, collection: tv-01-b }
    01-c: { source: s3://media/tv/01/c, collection: tv-01-c }
    01-d: { source: s3://media/tv/01/d, collection: tv-01-d }
    01-e: { source: s3://media/tv/01/e, collection: tv-01-e }
    02-a: { source: s3://media/tv/02/a, collection: tv-02-a }
    02-b: { source: s3://media/tv/02/b, collection: tv-02-b }
    02-c: { source: s3://media/tv/02/c, collection: tv-02-c }
    02-d: { source: s3://media/tv/02/d, collection: tv-02-d }
    02-e: { source: s3://media/tv/02/e, collection: tv-02-e }
    03-a: { source: s3://media/tv/03/a, collection: tv-03-a }
    03-b: { source: s3://media/tv/03/b, collection: tv-03-b }
    03-c: { source: s3://media/tv/03/c, collection: tv-03-c }
    03-d: { source: s3://media/tv/03/d, collection: tv-03-d }
    03-e: { source: s3://media/tv/03/e, collection: tv-03-e }
    04-a: { source: s3://media/tv/04/a, collection: tv-04-a }
    04-b: { source: s3://media/tv/04/b, collection: tv-04-b }
    04-c: { source: s3://media/tv/04/c, collection: tv-04-c }
    04-d: { source: s3://media/tv/04/d, collection: tv-04-d }
    04-e: { source: s3://media/tv/04/e, collection: tv-04-e }
    05-a: { source: s3://media/tv/05/a, collection: tv-05-a }
    05-b: { source: s3://media/tv/05/b, collection: tv-05-b }
    05-c: { source: s3://media/tv/05/c, collection: tv-05-c }
    05-d: { source: s3://media/tv/05/d, collection: tv-05-d }
    05-e: { source: s3://media/tv/05/e, collection: tv-05-e }
    06-a: { source: s3://media/tv/06/a, collection: tv-06-a }
    06-b: { source: s3://media/tv/06/b, collection: tv-06-b }
    06-c: { source: s3://media/tv/06/c, collection: tv-06-c }
    06-d: { source: s3://media/tv/06/d, collection: tv-06-d }
    06-e: { source: s3://media/tv/06/e, collection: tv-06-e }
    07-a: { source: s3://media/tv/07/a, collection: tv-07-a }
    07-b: { source: s3://media/tv/07/b, collection: tv-07-b }
    07-c: { source: s3://media/tv/07/c, collection: tv-07-c }
    07-d: { source: s3://media/tv/07/d, collection: tv-07-d }
    07-e: { source: s3://media/tv/07/e, collection: tv-07-e }
    08-a: { source: s3://media/tv/08/a, collection: tv-08-a }
    08-b: { source: s3://media/tv/08/b, collection: tv-08-b }
    08-c: { source: s3://media/tv/08/c, collection: tv-08-c }
    08-d: { source: s3://media/tv/08/d, collection: tv-08-d }
    08-e: { source: s3://media/tv/08/e, collection: tv-08-e }
    09-a: { source: s3://media/tv/09/a, collection: tv-09-a }
    09-b: { source: s3://media/tv/09/b, collection: tv-09-b }
    09-c: { source: s3://media/tv/09/c, collection: tv-09-c }
    09-d: { source: s3://media/tv/09/d, collection: tv-09-d }
    09-e: { source: s3://media/tv/09/e, collection: tv-09-e }
    10-a: { source: s3://media/tv/10/a, collection: tv-10-a }
    10-b: { source: s3://media/tv/10/b, collection: tv-10-b }
    10-c: { source: s3://media/tv/10/c, collection: tv-10-c }
    10-d: { source: s3://media/tv/10/d, collection: tv-10-d }
    10-e: { source: s3://media/tv/10/e, collection: tv-10-e }
    11-a: { source: s3://media/tv/11/a, collection: tv-11-a }
    11-b: { source: s3://media/tv/11/b, collection: tv-11-b }
    11-c: { source: s3://media/tv/11/c, collection: tv-11-c }
    11-d: { source: s3://media/tv/11/d, collection: tv-11-d }
    11-e: { source: s3://media/tv/11/e, collection: tv-11-e }
    12-a: { source: s3://media/tv/12/a, collection: tv-12-a }
    12-b: { source: s3://media/tv/12/b, collection: tv-12-b }
    12-c: { source: s3://media/tv/12/c, collection: tv-12-c }
    12-d: { source: s3://media/tv/12/d, collection: tv-12-d }
    12-e: { source: s3://media/tv/12/e, collection: tv-12-e }
    13-a: { source: s3://media/tv/13/a, collection: tv-13-a }
    13-b: { source: s3://media/tv/13/b, collection: tv-13-b }
    13-c: { source: s3://media/tv/13/c, collection: tv-13-c }
    13-d: { source: s3://media/tv/13/d, collection: tv-13-d }
    13-e: { source: s3://media/tv/13/e, collection: tv-13-e }
    14-a: { source: s3://media/tv/14/a, collection: tv-14-a }
    14-b: { source: s3://media/tv/14/b, collection: tv-14-b }
    14-c: { source: s3://media/tv/14/c, collection: tv-14-c }
    14-d: { source: s3://media/tv/14/d, collection: tv-14-d }
    14-e: { source: s3://media/tv/14/e, collection: tv-14-e }
    15-a: { source: s3://media/tv/15/a, collection: tv-15-a }
    15-b: { source: s3://media/tv/15/b, collection: tv-15-b }
    15-c: { source: s3://media/tv/15/c, collection: tv-15-c }
    15-d: { source: s3://media/tv/15/d, collection: tv-15-d }
    15-e: { source: s3://media/tv/15/e, collection: tv-15-e }
    16-a: { source: s3://media/tv/16/a, collection: tv-16-a }
    16-b: { source: s3://media/tv/16/b, collection: tv-16-b }
    16-c: { source: s3://media/tv/16/c, collection: tv-16-c }
    16-d: { source: s3://media/tv/16/d, collection: tv-16-d }
    16-e: { source: s3://media/tv/16/e, collection: tv-16-e }
    17-a: { source: s3://media/tv/17/a, collection: tv-17-a }
    17-b: { source: s3://media/tv/17/b, collection: tv-17-b }
    17-c: { source: s3://media/tv/17/c, collection: tv-17-c }
    17-d: { source: s3://media/tv/17/d, collection: tv-17-d }
    17-e: { source: s3://media/tv/17/e, collection: tv-17-e }
    18-a: { source: s3://media/tv/18/a, collection: tv-18-a }
    18-b: { source: s3://media/tv/18/b, collection: tv-18-b }
    18-c: { source: s3://media/tv/18/c, collection: tv-18-c }
    18-d: { source: s3://media/tv/18/d, collection: tv-18-d }
    18-e: { source: s3://media/tv/18/e, collection: tv-18-e }
    19-a: { source: s3://media/tv/19/a, collection: tv-19-a }
    19-b: { source: s3://media/tv/19/b, collection: tv-19-b }
    19-c: { source: s3://media/tv/19/c, collection: tv-19-c }
    19-d: { source: s3://media/tv/19/d, collection: tv-19-d }
    19-e: { source: s3://media/tv/19/e, collection: tv-19-e }
    20-a: { source: s3://media/tv/20/a, collection: tv-20-a, shards: 1, schedule: "*/30 * * * *" }
    20-b: { source: s3://media/tv/20/b, collection: tv-20-b, shards: 1, schedule: "*/30 * * * *" }
    20-c: { source: s3://media/tv/20/c, collection: tv-20-c, shards: 1, schedule: "*/30 * * * *" }
    20-d: { source: s3://media/tv/20/d, collection: tv-20-d, shards: 1, schedule: "*/30 * * * *" }
    20-e: { source: s3://media/tv/20/e, collection: tv-20-e, shards: 1, schedule: "*/30 * * * *" }
