openapi: 3.1.0
info:
  title: otel-agent-eval
  description: Records, their scores and people's ratings, from one store.
security: [{token: []}, {}]

# openapi.py gives each list its parameters, with these descriptions.
x-parameters:
  app: Only this app.
  version: Only this version.
  user_id: Only this end user. `(none)` chooses the records that have none.
  environment: Only this environment, or `(none)`.
  tag: Only the records with this tag, or `(none)`.
  topic: Only this topic.
  q: Words of the question, the answer or an id.
  status: How the run ended.
  cause: The likely cause of failure, which may be one of your own; or `any`, `none` or `pending`.
  finding: Only the records that have a finding with this cause, of either severity.
  feedback: Only the records with a score of this feedback.
  judge: Only the records with a score by this judge.
  scored: The status of that score.
  min: The lowest score.
  max: The highest score.
  rated: Whether someone rated it good or bad.
  source: Whose ratings `rated` means.
  since: The earliest start. In UTC unless it says.
  until: The start before which the list ends.
  sort: The order.
  period: Only the latest records.
  group: "What a row is: `version`, `user_id`, `environment`, `tag` or `metadata.KEY`."
  limit: How many records, or groups of the leaderboard, an answer holds.
  page: Which page. To read them all, follow `next`.
  after: Where the page before ended. `next` sets it.

paths:
  /api/records:
    get:
      operationId: listRecords
      summary: List records
      description: A parameter `metadata.KEY=VALUE` also filters by a key of the metadata.
      responses:
        "200":
          description: A page of records.
          content:
            application/json:
              schema:
                type: object
                required: [records, next]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /api/records/{trace_id}:
    get:
      operationId: getRecord
      summary: Get a record, with its spans and its scores' reasons
      parameters:
        - {name: trace_id, in: path, required: true, schema: {$ref: "#/components/schemas/TraceId"}}
      responses:
        "200":
          description: The record.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Record"}]
                required: [spans]
                properties:
                  spans: {type: array, items: {$ref: "#/components/schemas/Span"}}
        default: {$ref: "#/components/responses/Problem"}
  /api/leaderboard:
    get:
      operationId: getLeaderboard
      summary: Get each group's means
      description: >-
        End users' ratings are the feedback `thumbs`, by the judge `users`. A parameter
        `metadata.KEY=VALUE` also filters by a key of the metadata.
      responses:
        "200":
          description: A row for each app, group, feedback and judge.
          content:
            application/json:
              schema:
                type: object
                required: [leaderboard, next]
                properties:
                  leaderboard: {type: array, items: {$ref: "#/components/schemas/Mean"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /api/annotations:
    post:
      operationId: annotate
      summary: Rate an answer
      description: >-
        It changes this author's earlier annotation. A rating or note that is left out keeps its
        value, and null withdraws it. With no author, each post counts as another person.
        The trace's spans need not have arrived.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [trace_id]
              additionalProperties: false
              properties:
                trace_id: {$ref: "#/components/schemas/TraceId"}
                rating:
                  oneOf:
                    - {type: string, enum: [good, bad, up, down]}
                    - {type: [number, boolean, "null"], minimum: 0, maximum: 1}
                note: {type: [string, "null"], maxLength: 10000}
                author: {type: [string, integer, "null"], maxLength: 500}
                source: {enum: [user, reviewer], default: user}
                feedback: {type: [string, "null"], description: "What was rated, if not all of it."}
      responses:
        "201":
          description: It is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Annotation"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed if the server was given a token.}
  responses:
    Problem:
      description: What was wrong, with the name of any parameter at fault.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: &string {type: string}}}
  schemas:
    TraceId: {type: string, pattern: "^[0-9a-fA-F]{32}$"}
    Next: {type: [string, "null"], description: The path and query of the next page.}
    Record:
      type: object
      required: [trace_id, start_time, status, tags, metadata, findings, examined, scores, annotations]
      properties:
        trace_id: {$ref: "#/components/schemas/TraceId"}
        app: &text {type: [string, "null"]}
        version: *text
        session_id: *text
        user_id: *text
        environment: *text
        tags: &strings {type: array, items: *string}
        metadata: {type: object}
        start_time: &time {type: string, format: date-time}
        end_time: *time
        duration_ms: &amount {type: [number, "null"]}
        status: {enum: [ok, error, incomplete]}
        input: *text
        output: *text
        trajectory: *strings
        open_steps: *strings
        input_tokens: &count {type: [integer, "null"]}
        output_tokens: *count
        cost_usd: *amount
        n_model_calls: &integer {type: integer}
        diagnosis:
          type: [object, "null"]
          properties: {cause: *string, span_id: *text, span_name: *text, reason: *text}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        examined: {type: boolean, description: False while it is pending and may yet gain findings.}
        scores: {type: array, items: {$ref: "#/components/schemas/Score"}}
        annotations: {type: array, items: {$ref: "#/components/schemas/Annotation"}}
    Finding:
      type: object
      description: The one to fix first is at the front.
      required: [cause, severity, reason]
      properties:
        cause: *string
        severity: {enum: [fault, info]}
        reason: *string
        quote: *text
        span_id: *text
        span_name: *text
        node: *text
        judge: *text
        detector: *text
    Score:
      type: object
      description: A list leaves out `reason` and `details`.
      required: [feedback, status, value]
      properties:
        feedback: *string
        status: {enum: [ok, skipped, error]}
        value: {type: [number, "null"], description: Null unless the status is ok.}
        higher_is_better: &flag {type: boolean}
        judge: *text
        judge_version: *text
        reason: *text
        details: {type: object}
    Annotation:
      type: object
      required: [rating, note, author, source]
      properties:
        trace_id: {$ref: "#/components/schemas/TraceId"}
        rating: *amount
        note: *text
        author: *text
        source: {enum: [user, reviewer]}
        feedback: *text
        annotated_at: *time
    Span:
      type: object
      required: [span_id, name, span_type, start_time, status]
      properties:
        span_id: *string
        parent_span_id: *text
        name: *string
        span_type: *string
        node: *text
        is_node: *flag
        start_time: *time
        duration_ms: *amount
        status: {enum: [ok, error, open]}
        status_message: *text
        input: *text
        output: *text
        truncated: *strings
        query_text: *text
        retrieved_context: {type: [array, "null"], items: *string}
        tool_name: *text
        tool_args: {type: [object, "null"]}
        model: *text
        input_tokens: *count
        output_tokens: *count
        cost_usd: *amount
        attributes: {type: object}
    Mean:
      type: object
      description: It also has the other columns of the view `leaderboard`.
      required: [app, group, feedback, mean, n_ok]
      properties:
        app: *string
        group: *string
        version: {type: [string, "null"], description: Null unless the groups are versions.}
        n_records: *integer
        feedback: *string
        judge: *text
        judge_version: *text
        higher_is_better: *flag
        mean: *amount
        ci_low: *amount
        ci_high: *amount
        n_ok: *integer
        n_skipped: *integer
        n_error: *integer
