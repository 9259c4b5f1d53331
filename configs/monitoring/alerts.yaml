# Alert rules for Prometheus 2.42 or later. After a change, run: promtool test rules alerts_test.yaml
# An alert about a stream has no instance label, so it stays one alert when the stream moves to another node.
groups:
  - name: streamd-daemons
    rules:
      - alert: StreamdDown
        expr: up{job=~"streamd.*"} == 0
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Start it or read its log; if it runs, check its http section against the scrape config."

      - alert: StreamdAbsent
        expr: absent(up{job=~"streamd.*"})
        for: 5m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no daemon. Check its service discovery, and that the job's name starts with streamd.

      - alert: StreamdRestartingOften
        expr: changes(process_start_time_seconds{job=~"streamd.*"}[30m]) > 3
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Read the end of its last log, and check its memory limit and its GPU."

      - alert: StreamdNATSLost
        expr: streamd_nats_connected == 0
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach NATS and drops every frame. Check the server, the network and the credentials."

      - alert: StreamdStoreUnwritable
        expr: streamd_store_writable == 0 and streamd_nats_connected == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its store, so files wait and cameras' results will be left out. See the cause on its status page."

      - alert: StreamdReloadFailed
        expr: streamd_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a bad config file and could not start again. Run streamd check on the file and correct it."

      - alert: StreamdRestartRequired
        expr: streamd_config_restart_required == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has settings that wait for a restart. Restart it, or undo the keys that its status page names."

      - alert: StreamdGPUMemoryNearlyFull
        expr: streamd_device_memory_used_bytes / streamd_device_memory_size_bytes > 0.9
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The GPU of {{ $labels.instance }} has over 90% of its memory in use. See in nvidia-smi who holds it, and move streams or models away."

  - name: streamd-streams
    rules:
      - alert: StreamdStreamDown
        expr: |
          max by (job, stream) (streamd_stream_state{state=~"starting|reconnecting"}) == 1
          unless on (job, stream) streamd_stream_state{state="playing"} == 1
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} gets no video. Read the cause on the status page, or run streamd probe on it."

      - alert: StreamdStreamFailed
        expr: |
          max by (job, stream) (streamd_stream_state{state="failed"}) == 1
          unless on (job, stream) streamd_stream_state{state="playing"} == 1
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} has failed and is not tried again. Remove the cause that the status page gives, then send its daemon SIGHUP."

      # The counter steps at every failed attempt, so one long outage would pass for many. This counts
      # the minutes that had both a failure and frames, of which an outage has two at most.
      - alert: StreamdStreamReconnectingOften
        expr: |
          count_over_time(
            max by (job, stream) (
              streamd_stream_reconnects_total > streamd_stream_reconnects_total offset 1m
              and streamd_stream_frames_received_total > streamd_stream_frames_received_total offset 1m
            )[30m:1m]
          ) > 4
        keep_firing_for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} keeps losing its camera. Check the camera's power, its link and its number of viewers; the status page has the last cause."

      # A stream that is down is in breach too, and has its own alert.
      - alert: StreamdExpectationBreached
        expr: |
          max by (job, stream, expect) (
            streamd_stream_expectation_breached == 1
            and on (job, instance, stream) streamd_stream_state{state="playing"} == 1
          )
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} is in breach of {{ $labels.expect }}. Look at its picture and its drops on the status page."

      - alert: StreamdExpectationOftenBreached
        expr: sum by (job, stream, expect) (increase(streamd_stream_expectation_breaches_total[30m])) > 5
        keep_firing_for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} keeps breaching {{ $labels.expect }}. Look at its graphs on the status page, or loosen the limit."

      # Before the decoder, any frame of the source may be lost, and after it only one that is due. With a low fps, those
      # are far fewer, so each kind of loss is held against its own kind of frame.
      # A daemon with no NATS has one alert, rather than one for each stream.
      - alert: StreamdFramesLost
        expr: |
          sum by (job, stream, output) (
            rate(streamd_stream_frames_dropped_total{reason!~"fps|keyframes_only|motion|clip|damaged|decoder"}[5m])
            unless on (job, instance) streamd_nats_connected == 0
          )
          / (
            sum by (job, stream, output) (
              rate(streamd_stream_frames_dropped_total{reason!~"fps|keyframes_only|motion|clip|damaged|decoder"}[5m])
            )
            + sum by (job, stream, output) (rate(streamd_stream_frames_published_total[5m]))
          ) > 0.05
          or sum by (job, stream, output) (rate(streamd_stream_frames_dropped_total{reason=~"damaged|decoder"}[5m]))
          / (
            sum by (job, stream, output) (rate(streamd_stream_frames_dropped_total[5m]))
            + sum by (job, stream, output) (rate(streamd_stream_frames_published_total[5m]))
          ) > 0.05
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }}{{ with $labels.output }} ({{ . }}){{ end }} loses over 5% of the frames that are due. Find the reason on the status page, and its remedy in docs/troubleshooting.md."

  - name: streamd-models
    rules:
      - alert: StreamdModelHasNoWorker
        expr: min by (job, model) (streamd_model_up) == 0
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has no worker, so its streams give no results. Start one on its subject, or restart the one that hangs."

      - alert: StreamdModelFailing
        expr: |
          sum by (job, model) (rate(streamd_model_errors_total{reason!="no_worker"}[5m]))
          / sum by (job, model) (rate(streamd_model_requests_total[5m])) > 0.05
          unless min by (job, model) (streamd_model_up) == 0
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.model }} fail or time out. Read its last error on the status page, and its log."

      # A file with pace: false keeps any model busy, and loses nothing.
      - alert: StreamdModelSaturated
        expr: |
          max by (job, model) (rate(streamd_model_saturated_seconds_total[5m])) > 0.8
          and on (job, model) (
            streamd_model_stream_info
            and on (job, instance, stream) rate(streamd_stream_frames_dropped_total{reason="busy"}[5m]) > 0
          )
          unless min by (job, model) (streamd_model_up) == 0
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is the bottleneck, and its streams lose frames. Start more workers, or lower their fps."

  - name: streamd-datasets
    rules:
      - alert: StreamdDatasetFailed
        expr: max by (job, instance, dataset) (streamd_dataset_state{state="failed"}) == 1
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot serve {{ $labels.dataset }}. Remove the cause that its status page gives, and start it again."

      - alert: StreamdBatchesFailing
        expr: sum by (job, dataset) (increase(streamd_dataset_failed_batches_total[5m])) > 0
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Batches of {{ $labels.dataset }} cannot be made. Mend or remove the video that the status page names, or set on_error to skip."

      - alert: StreamdSamplesSkipped
        expr: |
          sum by (job, dataset) (rate(streamd_dataset_skipped_samples_total[5m]))
          / sum by (job, dataset) (rate(streamd_dataset_samples_total[5m])) > 0.01
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the samples of {{ $labels.dataset }} stand in for unreadable ones. Check the video that the status page names, or its server."

      - alert: StreamdTrainerStarved
        expr: max by (job, dataset) (avg_over_time(streamd_dataset_trainer_wait_ratio[5m])) > 0.25
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A trainer of {{ $labels.dataset }} waits for batches over 25% of its time. Give the daemon more cores, or set frame_cache."

  - name: streamd-cluster
    rules:
      - alert: StreamdClusterStoreUnreachable
        expr: streamd_cluster_store_reachable == 0 unless on (job, instance) streamd_nats_connected == 0
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from JetStream, so no stream can move. Check that it is enabled and that most of its servers are up."

      # A node that cannot read the store does not know who has what.
      - alert: StreamdStreamsUnassigned
        expr: max by (job, cluster) (streamd_cluster_unassigned_streams and streamd_cluster_store_reachable == 1) > 0
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} has streams that no node runs. Find them on the status page, and start a node with the labels that they require."

      - alert: StreamdClusterConfigsDiffer
        expr: max by (job, cluster) (streamd_cluster_configs and streamd_cluster_store_reachable == 1) > 1
        for: 15m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The nodes of {{ $labels.cluster }} hold different configs. See which on the status page, and finish the rollout or undo it."
