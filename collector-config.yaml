# OTLP in; out to `otel-agent-eval serve` and to Jaeger. For otelcol-contrib 0.144 or newer.
# See instrumentation/collector.md.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-localhost}:4317
        max_recv_msg_size_mib: 20
      http:
        endpoint: ${env:COLLECTOR_HOST:-localhost}:4318
        max_request_body_size: 20971520

# There is no batch processor: it would acknowledge spans that are only in memory.
# Each exporter batches behind its queue instead.
processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

exporters:
  otlp_http/store:
    endpoint: ${env:STORE_ENDPOINT:-http://localhost:8000}
    headers:
      Authorization: Bearer ${env:OTEL_AGENT_EVAL_TOKEN:-none}
    timeout: 60s
    retry_on_failure:
      max_elapsed_time: 0s # never give up
    sending_queue:
      storage: file_storage
      queue_size: 100000 # requests
      num_consumers: 2
      batch:
        sizer: bytes
        flush_timeout: 1s
        min_size: 1048576
        # Below what `serve` takes, and above what is received: a larger span would be dropped.
        max_size: 25165824

  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-localhost:14317}
    tls:
      insecure: true
    timeout: 30s
    retry_on_failure:
      max_elapsed_time: 0s
    sending_queue:
      storage: file_storage
      queue_size: 100000
      batch:
        # A span to a request. Jaeger refuses one over 4 MiB, and then only that one is lost:
        # a limit in bytes would drop the spans that were queued behind it too.
        sizer: items
        flush_timeout: 1s
        min_size: 1
        max_size: 1

extensions:
  file_storage:
    directory: ${env:QUEUE_DIRECTORY:-./collector-queue}
    create_directory: true
    fsync: true

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/store, otlp_grpc/jaeger]
    logs: # for open steps, evaluations, and messages that are sent as log records
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/store]
