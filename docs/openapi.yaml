openapi: 3.0.3
info:
  title: Tidemark monitor
  version: "1"
  description: >-
    The monitor's latest snapshot, in the shape of `tidemark status -o json`, with what only watching can add.
    Unknown is null, never 0 or -1. lag.md defines the figures and verdicts. Later releases may add fields.
    Answers about groups have the header Tidemark-Cluster-Id, which is empty until the cluster has been reached.
  license: {name: Apache-2.0}
paths:
  /api/v1/clusters:
    get:
      operationId: listClusters
      summary: The watched clusters
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
      responses:
        "200":
          description: Each cluster, whether or not it can be read.
          content:
            application/json:
              schema:
                type: object
                required: [clusters]
                properties:
                  clusters: {type: array, items: {$ref: "#/components/schemas/Cluster"}}
  /api/v1/groups:
    get:
      operationId: listGroups
      summary: Every watched group, worst first
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
      responses:
        "200": {$ref: "#/components/responses/Found"}
        "503": {$ref: "#/components/responses/NotKnown"}
  /api/v1/group:
    get:
      operationId: getGroup
      summary: One group
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
        - {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Found"}
        "400":
          description: No name was given.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        "404":
          description: The cluster was read in full, and no such group is among those watched.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        "503": {$ref: "#/components/responses/NotKnown"}
  /api/v1/backlog:
    get:
      operationId: getBacklog
      summary: A group's backlog in whole numbers, for autoscalers
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
        - {name: name, in: query, required: true, schema: {type: string}}
        - {name: topic, in: query, schema: {type: string}, description: Count this topic alone.}
      responses:
        "200":
          description: Every partition is counted.
          content: {application/json: {schema: {$ref: "#/components/schemas/Backlog"}}}
        "400":
          description: No name was given, or several names or topics.
          content: {application/json: {schema: {$ref: "#/components/schemas/NoBacklog"}}}
        "404":
          description: No such group is watched, or it does not read the topic.
          content: {application/json: {schema: {$ref: "#/components/schemas/NoBacklog"}}}
        "503":
          description: Some part could not be read, or a partition has records and no commit.
          content: {application/json: {schema: {$ref: "#/components/schemas/NoBacklog"}}}
  /api/v1/status:
    get:
      operationId: getStatus
      summary: What `tidemark status --monitor` shows
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
        - {name: name, in: query, explode: true, schema: {type: array, items: {type: string}}, description: "Groups to show. Without it, all."}
        - {name: bootstrap_server, in: query, schema: {type: string}, description: The address for -b in the suggested commands.}
      responses:
        "200":
          description: The groups, worst first. A name that is not watched is left out.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
  /api/v1/events:
    get:
      operationId: listEvents
      summary: What happened to one group, or to all, deleted ones too
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
        - {name: name, in: query, schema: {type: string}}
        - {name: since, in: query, schema: {type: string, example: "2026-03-01T09:30:00Z"}, description: "A time as `--as-of` takes it, in UTC unless it names a zone."}
        - {name: kind, in: query, explode: true, schema: {type: array, items: {$ref: "#/components/schemas/Kind"}}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: before, in: query, schema: {type: string}, description: The `next` of the page before.}
      responses:
        "200": {$ref: "#/components/responses/Events"}
        "400": {$ref: "#/components/responses/Events"}
        "404": {$ref: "#/components/responses/Events"}
  /api/v1/history:
    get:
      operationId: getHistory
      summary: How far back the recorded commits go
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
      responses:
        "200":
          description: The positions kept for events may be older than `from`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reach"}}}
  /api/v1/commits:
    get:
      operationId: replayCommits
      summary: Every recorded commit of some groups
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
        - {name: name, in: query, required: true, explode: true, schema: {type: array, maxItems: 100, items: {type: string}}}
      responses:
        "200":
          description: >-
            Lines of JSON, in gzip if that is accepted: each group's changes, oldest first, and then one coverage for each
            group. An answer that lacks a group's coverage was cut short.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/CommitsLine"}}}
        "400": {description: "It names no group, or too many."}
  /healthz:
    get:
      operationId: health
      summary: Whether the process answers
      responses:
        "200": {description: "It does, whether or not it can read the cluster."}
  /readyz:
    get:
      operationId: ready
      summary: Whether the last sample reached the cluster, or any one of several
      parameters:
        - {$ref: "#/components/parameters/Cluster"}
      responses:
        "200": {description: It did.}
        "503": {description: "It did not, or there has been none yet. The text says why."}
components:
  parameters:
    Cluster:
      name: cluster
      in: query
      schema: {type: string}
      description: >-
        A cluster's name or id. If the monitor watches several, a route about groups needs it. Without it the answer
        is 400, and for a cluster that is not watched 404, each with only the field errors.
  responses:
    Events:
      description: >-
        A page of events, newest first. With 400 a parameter is wrong, and with 404 the monitor's filters leave the group
        out; errors says which.
      content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}
    Found:
      description: While the cluster cannot be read, the groups last seen are listed with the verdict unknown.
      content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
    NotKnown:
      description: There is no group to show, and that may be because the cluster cannot be read in full.
      content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
  schemas:
    Backlog:
      type: object
      required: [unread, time_lag_seconds]
      properties:
        unread: {type: integer, format: int64, description: Records still to be received. It may be an upper bound.}
        time_lag_seconds: {type: integer, format: int64, description: "The age of the oldest of them, rounded up. It may be an estimate."}
    NoBacklog:
      type: object
      required: [errors]
      properties:
        errors: {type: array, items: {type: string}}
    Status:
      type: object
      required: [groups, advice, skips, reachable, complete, read_at, errors]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        advice:
          type: array
          description: The next steps for each of groups, in the same order.
          items: {type: array, items: {type: object, properties: {why: {type: string}, command: {type: string}, entry: {type: string}}}}
        skips: {type: array, items: {$ref: "#/components/schemas/Event"}, description: "Their losses and skips of the last day, oldest first."}
        reachable: {type: boolean}
        complete: {type: boolean, description: False if something could not be read.}
        read_at: {type: string, format: date-time, nullable: true}
        errors: {type: array, items: {type: string}}
    Events:
      type: object
      required: [events, errors]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        errors: {type: array, items: {type: string}}
        next: {type: string, description: Give it as `before` for older events. The last page has none.}
    Kind:
      type: string
      enum: [verdict, rebalance, rewind, jump, lost, maybe_lost, skipped, maybe_skipped, expired, deleted]
    Event:
      type: object
      required: [time, group, kind, summary, partitions, as_of]
      properties:
        time: {type: string, format: date-time, description: When the sample that found it began.}
        group: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        summary: {type: string}
        partitions: {type: array, items: {$ref: "#/components/schemas/Range"}}
        as_of: {type: string, format: date-time, nullable: true, description: "`group reset --as-of` with this time takes it back."}
        joined: {type: array, items: {$ref: "#/components/schemas/MemberName"}}
        left: {type: array, items: {$ref: "#/components/schemas/MemberName"}}
    Range:
      type: object
      description: Includes from and excludes to. For a rewind, they are the old and the new commit.
      required: [topic, partition, from, to]
      properties:
        topic: {type: string}
        partition: {type: integer}
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
    MemberName:
      type: object
      properties: {member_id: {type: string}, client_id: {type: string}, host: {type: string}}
    Reach:
      type: object
      required: [from, until, bytes, errors]
      properties:
        from: {type: string, format: date-time, nullable: true}
        until: {type: string, format: date-time, nullable: true}
        bytes: {type: integer, format: int64}
        recording_seconds: {type: number, description: The time that the last sample spent on recording.}
        errors: {type: array, items: {type: string}, description: The files that are damaged.}
    CommitsLine:
      type: object
      description: 'A group or a metadata that is not UTF-8 is written as {"base64": "..."}.'
      properties:
        change:
          type: object
          description: The commits on one topic that a sample found new, or removed. They came about after since, and before at.
          required: [group, at, since, topic, partitions]
          properties:
            group: {}
            at: {type: string, format: date-time}
            since: {type: string, format: date-time}
            sampled: {type: string, format: date-time, description: The at of the sample before.}
            topic: {type: string}
            topic_id: {type: string}
            removed: {type: boolean}
            partitions: {type: array, items: {type: integer}}
            offsets: {type: array, items: {type: integer, format: int64}}
            leader_epochs: {type: array, items: {type: integer}}
            metadata: {type: array, items: {}}
        coverage:
          type: object
          required: [group]
          properties:
            group: {}
            from: {type: string, format: date-time}
            until: {type: string, format: date-time}
            gaps:
              type: array
              description: "The start and end of each span that was not watched, or has been thinned."
              items: {type: array, minItems: 2, maxItems: 2, items: {type: string, format: date-time}}
            error: {type: string, description: Why the group has no history here.}
    Report:
      type: object
      required: [groups, reachable, read_at, errors]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        reachable: {type: boolean, description: Whether the last sample reached the cluster.}
        read_at: {type: string, format: date-time, nullable: true, description: When the last sample that did began.}
        errors: {type: array, items: {type: string}, description: "What could not be read, and why."}
    Cluster:
      type: object
      required: [name, cluster_id, reachable, read_at, errors]
      properties:
        name: {type: string, nullable: true}
        cluster_id: {type: string, nullable: true}
        reachable: {type: boolean}
        read_at: {type: string, format: date-time, nullable: true}
        errors: {type: array, items: {type: string}}
    Verdict:
      type: string
      description: Worst first.
      enum: [data_lost, at_risk, past_end, missing, stuck, rebalancing, stopped, blocked, falling_behind, behind, expiring, uncommitted, unknown, ok]
    Group:
      type: object
      required: [group, type, state, members, verdict, reason, lag, unread, lost, time_lag_seconds, offsets_expire_at, partitions]
      properties:
        group: {type: string}
        type: {type: string, nullable: true, example: classic}
        state: {type: string, nullable: true, example: Stable}
        members: {type: array, nullable: true, items: {$ref: "#/components/schemas/Member"}}
        verdict: {$ref: "#/components/schemas/Verdict"}
        cause: {type: string, nullable: true, description: "What lies behind the verdict, where that can be told. More may be added.", example: hot_partition}
        reason: {type: string, description: "The evidence, in one sentence."}
        lag: {type: integer, format: int64, nullable: true, description: "The sum of its known rows, as are unread and lost."}
        unread: {type: integer, format: int64, nullable: true}
        unread_exact: {type: boolean}
        lost: {type: integer, format: int64, nullable: true}
        time_lag_seconds: {type: number, nullable: true, description: The largest of its rows.}
        time_lag_exact: {type: boolean}
        time_lag_min_seconds: {type: number, nullable: true, description: The time lag is at least this. Null if that is not proven.}
        time_lag_max_seconds: {type: number, nullable: true, description: The time lag is at most this. Null if that is not proven.}
        offsets_expire_at: {type: string, format: date-time, nullable: true, description: When the broker may forget its commits.}
        waited_seconds: {type: number, nullable: true, description: "How long its oldest unread record has been in the log, by watching."}
        last_commit_at: {type: string, format: date-time, nullable: true}
        commit_interval_seconds: {type: number, nullable: true}
        ignored: {type: boolean, description: "It raises no alert, whatever its verdict."}
        offsets_expire_exact: {type: boolean, description: False for an estimate.}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        verdict_since: {type: string, format: date-time, nullable: true}
        produce_rate: {type: number, nullable: true, description: "Offsets a second on its partitions, over about a minute."}
        consume_rate: {type: number, nullable: true}
        catch_up_seconds: {type: number, nullable: true, description: An estimate from the rates. Null if the group is not gaining.}
        lost_total: {type: integer, format: int64, description: "All that it was seen to lose, even if it has since moved on."}
        skipped_total: {type: integer, format: int64, description: "All that it was seen to pass over in the log, other than by a change in the journal."}
        maybe_skipped_total: {type: integer, format: int64, description: "All that it passed over or lost, unless it read very quickly."}
        size_loss_forecast: {$ref: "#/components/schemas/Forecast"}
    Member:
      type: object
      required: [member_id, instance_id, client_id, host, assignment]
      properties:
        member_id: {type: string}
        instance_id: {type: string, nullable: true}
        client_id: {type: string}
        host: {type: string}
        assignment: {type: array, nullable: true, items: {$ref: "#/components/schemas/Assignment"}}
    Assignment:
      type: object
      required: [topic, partitions]
      properties:
        topic: {type: string}
        partitions: {type: array, items: {type: integer, format: int32}}
    Partition:
      type: object
      required: [topic, partition, committed, log_start, last_stable, high_watermark, lag, unread, unread_exact, lost,
                 time_lag_seconds, time_lag_exact, time_lag_min_seconds, time_lag_max_seconds,
                 loss_at, verdict, member_id, client_id, host, error]
      properties:
        topic: {type: string}
        partition: {type: integer, format: int32}
        committed: {type: integer, format: int64, nullable: true}
        log_start: {type: integer, format: int64, nullable: true}
        last_stable: {type: integer, format: int64, nullable: true}
        high_watermark: {type: integer, format: int64, nullable: true}
        lag: {type: integer, format: int64, nullable: true, description: High watermark minus committed. It can be negative.}
        unread: {type: integer, format: int64, nullable: true, description: Records that a read_committed consumer would still receive.}
        unread_exact: {type: boolean, description: False for an upper bound.}
        lost: {type: integer, format: int64, nullable: true, description: Offsets deleted before the group read them.}
        time_lag_seconds: {type: number, nullable: true, description: The age of the oldest unread record.}
        time_lag_exact: {type: boolean, description: False for an estimate.}
        time_lag_min_seconds: {type: number, nullable: true, description: The time lag is at least this. Null if that is not proven.}
        time_lag_max_seconds: {type: number, nullable: true, description: The time lag is at most this. Null if that is not proven.}
        waited_seconds: {type: number, nullable: true}
        loss_at: {type: string, format: date-time, nullable: true, description: When retention may first delete that record.}
        verdict: {$ref: "#/components/schemas/Verdict"}
        member_id: {type: string, nullable: true}
        client_id: {type: string, nullable: true}
        host: {type: string, nullable: true}
        error: {type: string, nullable: true, description: Why a figure is not known.}
    Forecast:
      type: object
      nullable: true
      description: An estimate for the partition on which retention.bytes is closest behind the group, if it reads no further.
      required: [topic, partition, retention_used, estimated_loss_at]
      properties:
        topic: {type: string}
        partition: {type: integer, format: int32}
        retention_used: {type: number, description: The share of retention.bytes that the backlog fills.}
        estimated_loss_at: {type: string, format: date-time, nullable: true}
