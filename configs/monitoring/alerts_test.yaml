# promtool test rules alerts_test.yaml
# A series has a sample a minute, from minute 0. The nodes are a, b and c.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays down is one alert through a brief return; a restart or another job is none
    interval: 1m
    input_series:
      - {series: 'up{job="streamd", instance="a"}', values: 1 0x4 1 0x2 1x20}
      - {series: 'up{job="streamd", instance="b"}', values: 1 0 0 1x30}
      - {series: 'up{job="node", instance="c"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdDown, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamdDown
        exp_alerts: &Down
          - exp_labels: {severity: critical, job: streamd, instance: a}
            exp_annotations: {summary: "a cannot be scraped. Start it or read its log; if it runs, check its http section against the scrape config."}
      - {eval_time: 7m, alertname: StreamdDown, exp_alerts: *Down}
      - {eval_time: 16m, alertname: StreamdDown, exp_alerts: []}

  - name: the last target vanishes
    interval: 1m
    input_series:
      - {series: 'up{job="streamd-yard", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="node", instance="a"}', values: 1x30}
      - {series: 'up{job="streamd-new", instance="a"}', values: _x13 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdAbsent, exp_alerts: []}
      - eval_time: 11m
        alertname: StreamdAbsent
        exp_alerts: &Absent
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Prometheus knows of no daemon. Check its service discovery, and that the job's name starts with streamd."}
      - {eval_time: 15m, alertname: StreamdAbsent, exp_alerts: *Absent}
      - {eval_time: 20m, alertname: StreamdAbsent, exp_alerts: []}

  - name: a crash loop, and not two restarts
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="streamd", instance="a"}', values: 0x2 1x2 2x2 3x2 4x60}
      - {series: 'process_start_time_seconds{job="streamd", instance="b"}', values: 0x2 1x2 2x70}
      - {series: 'process_start_time_seconds{job="node", instance="c"}', values: 0+1x70}
    alert_rule_test:
      - {eval_time: 11m, alertname: StreamdRestartingOften, exp_alerts: []}
      - eval_time: 12m
        alertname: StreamdRestartingOften
        exp_alerts: &RestartingOften
          - exp_labels: {severity: warning, job: streamd, instance: a}
            exp_annotations: {summary: "a keeps restarting. Read the end of its last log, and check its memory limit and its GPU."}
      - {eval_time: 38m, alertname: StreamdRestartingOften, exp_alerts: *RestartingOften}
      - {eval_time: 50m, alertname: StreamdRestartingOften, exp_alerts: []}

  - name: NATS is lost, and not for one scrape
    interval: 1m
    input_series:
      - {series: 'streamd_nats_connected{job="streamd", instance="a"}', values: 1 0x3 1 0x1 1x20}
      - {series: 'streamd_nats_connected{job="streamd", instance="b"}', values: 1 0 1x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamdNATSLost, exp_alerts: []}
      - eval_time: 2m
        alertname: StreamdNATSLost
        exp_alerts: &NATSLost
          - exp_labels: {severity: critical, job: streamd, instance: a}
            exp_annotations: {summary: "a cannot reach NATS and drops every frame. Check the server, the network and the credentials."}
      - {eval_time: 6m, alertname: StreamdNATSLost, exp_alerts: *NATSLost}
      - {eval_time: 14m, alertname: StreamdNATSLost, exp_alerts: []}

  - name: a store that cannot be written, and not one whose server is lost
    interval: 1m
    input_series:
      - {series: 'streamd_store_writable{job="streamd", instance="a"}', values: 1 0x4 1x5}
      - {series: 'streamd_nats_connected{job="streamd", instance="a"}', values: 1x10}
      - {series: 'streamd_store_writable{job="streamd", instance="b"}', values: 0x10}
      - {series: 'streamd_nats_connected{job="streamd", instance="b"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdStoreUnwritable, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamdStoreUnwritable
        exp_alerts:
          - exp_labels: {severity: critical, job: streamd, instance: a}
            exp_annotations: {summary: "a cannot write its store, so files wait and cameras' results will be left out. See the cause on its status page."}
      - {eval_time: 7m, alertname: StreamdStoreUnwritable, exp_alerts: []}

  - name: a bad file that stays, and not one that is soon corrected
    interval: 1m
    input_series:
      - {series: 'streamd_config_last_reload_successful{job="streamd", instance="a"}', values: 1 0x9 1x5}
      - {series: 'streamd_config_last_reload_successful{job="streamd", instance="b"}', values: 1 0x3 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamdReloadFailed, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamdReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, instance: a}
            exp_annotations: {summary: "a has a bad config file and could not start again. Run streamd check on the file and correct it."}
      - {eval_time: 11m, alertname: StreamdReloadFailed, exp_alerts: []}

  - name: a restart that is forgotten, and not one that is made
    interval: 1m
    input_series:
      - {series: 'streamd_config_restart_required{job="streamd", instance="a"}', values: 0 1x39 0x5}
      - {series: 'streamd_config_restart_required{job="streamd", instance="b"}', values: 0 1x20 0x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: StreamdRestartRequired, exp_alerts: []}
      - eval_time: 31m
        alertname: StreamdRestartRequired
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, instance: a}
            exp_annotations: {summary: "a has settings that wait for a restart. Restart it, or undo the keys that its status page names."}
      - {eval_time: 41m, alertname: StreamdRestartRequired, exp_alerts: []}

  - name: a GPU that stays nearly full is one alert through a dip; a peak is none
    interval: 1m
    input_series:
      - {series: 'streamd_device_memory_used_bytes{job="streamd", instance="a"}', values: 95x14 89x2 95x4 50x30}
      - {series: 'streamd_device_memory_size_bytes{job="streamd", instance="a"}', values: 100x60}
      - {series: 'streamd_device_memory_used_bytes{job="streamd", instance="b"}', values: 99x4 85x55}
      - {series: 'streamd_device_memory_size_bytes{job="streamd", instance="b"}', values: 100x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdGPUMemoryNearlyFull, exp_alerts: []}
      - eval_time: 10m
        alertname: StreamdGPUMemoryNearlyFull
        exp_alerts: &GPUMemoryNearlyFull
          - exp_labels: {severity: warning, job: streamd, instance: a}
            exp_annotations: {summary: "The GPU of a has over 90% of its memory in use. See in nvidia-smi who holds it, and move streams or models away."}
      - {eval_time: 19m, alertname: StreamdGPUMemoryNearlyFull, exp_alerts: *GPUMemoryNearlyFull}
      - {eval_time: 35m, alertname: StreamdGPUMemoryNearlyFull, exp_alerts: []}

  - name: a dead camera is one alert through a move; a short outage, an ended file or a stream that plays elsewhere is none
    interval: 1m
    input_series:
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="gate", state="reconnecting"}', values: 0 1x4 stale}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="gate", state="playing"}', values: 1 0x4 stale}
      - {series: 'streamd_stream_state{job="streamd", instance="b", stream="gate", state="starting"}', values: _x7 1 0x20}
      - {series: 'streamd_stream_state{job="streamd", instance="b", stream="gate", state="reconnecting"}', values: _x7 0 1x2 0x17}
      - {series: 'streamd_stream_state{job="streamd", instance="b", stream="gate", state="playing"}', values: _x7 0x3 1x17}
      - {series: 'streamd_stream_state{job="streamd-other", instance="c", stream="gate", state="playing"}', values: 1x30}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="blip", state="reconnecting"}', values: 0 1 1 0x27}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="blip", state="playing"}', values: 1 0 0 1x27}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="file", state="ended"}', values: 1x30}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="file", state="reconnecting"}', values: 0x30}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="dock", state="starting"}', values: 1x30}
      - {series: 'streamd_stream_state{job="streamd", instance="b", stream="dock", state="playing"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdStreamDown, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamdStreamDown
        exp_alerts: &StreamDown
          - exp_labels: {severity: warning, job: streamd, stream: gate}
            exp_annotations: {summary: "gate gets no video. Read the cause on the status page, or run streamd probe on it."}
      - {eval_time: 6m, alertname: StreamdStreamDown, exp_alerts: *StreamDown}
      - {eval_time: 8m, alertname: StreamdStreamDown, exp_alerts: *StreamDown}
      - {eval_time: 17m, alertname: StreamdStreamDown, exp_alerts: []}

  - name: a failed stream, and not one that plays elsewhere
    interval: 1m
    input_series:
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="gate", state="failed"}', values: 0 1x4 0x20}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="gate", state="playing"}', values: 1 0x4 1x20}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="dock", state="failed"}', values: 1x30}
      - {series: 'streamd_stream_state{job="streamd", instance="b", stream="dock", state="playing"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamdStreamFailed, exp_alerts: []}
      - eval_time: 2m
        alertname: StreamdStreamFailed
        exp_alerts: &StreamFailed
          - exp_labels: {severity: critical, job: streamd, stream: gate}
            exp_annotations: {summary: "gate has failed and is not tried again. Remove the cause that the status page gives, then send its daemon SIGHUP."}
      - {eval_time: 8m, alertname: StreamdStreamFailed, exp_alerts: *StreamFailed}
      - {eval_time: 12m, alertname: StreamdStreamFailed, exp_alerts: []}

  - name: brief outages add up over two nodes; two long ones, a dead camera or a reload are no alert
    interval: 1m
    input_series:
      - {series: 'streamd_stream_reconnects_total{job="streamd", instance="a", stream="gate"}', values: 0 1 1 2 2 3 3 stale}
      - {series: 'streamd_stream_frames_received_total{job="streamd", instance="a", stream="gate"}', values: 0+600x6 stale}
      - {series: 'streamd_stream_reconnects_total{job="streamd", instance="b", stream="gate"}', values: _x7 0 1 1 2x70}
      - {series: 'streamd_stream_frames_received_total{job="streamd", instance="b", stream="gate"}', values: _x7 0+600x73}
      - {series: 'streamd_stream_reconnects_total{job="streamd", instance="a", stream="dock"}', values: 0 20+40x4 200 200 220+40x4 400x60}
      - {series: 'streamd_stream_frames_received_total{job="streamd", instance="a", stream="dock"}', values: 0 300x4 600 1200 1500x4 1800+600x60}
      - {series: 'streamd_stream_reconnects_total{job="streamd", instance="a", stream="dead"}', values: 0+40x80}
      - {series: 'streamd_stream_frames_received_total{job="streamd", instance="a", stream="dead"}', values: 0x80}
      - {series: 'streamd_stream_reconnects_total{job="streamd", instance="a", stream="edited"}', values: 90x4 0x70}
      - {series: 'streamd_stream_frames_received_total{job="streamd", instance="a", stream="edited"}', values: 9000+600x4 0+600x70}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdStreamReconnectingOften, exp_alerts: []}
      - eval_time: 10m
        alertname: StreamdStreamReconnectingOften
        exp_alerts: &StreamReconnectingOften
          - exp_labels: {severity: warning, job: streamd, stream: gate}
            exp_annotations: {summary: "gate keeps losing its camera. Check the camera's power, its link and its number of viewers; the status page has the last cause."}
      - {eval_time: 40m, alertname: StreamdStreamReconnectingOften, exp_alerts: *StreamReconnectingOften}
      - {eval_time: 50m, alertname: StreamdStreamReconnectingOften, exp_alerts: []}

  - name: a breach is one alert through a move; a short one, or that of a dead camera, is none
    interval: 1m
    input_series:
      - {series: 'streamd_stream_expectation_breached{job="streamd", instance="a", stream="gate", expect="max_black"}', values: 0 1x4 stale}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="gate", state="playing"}', values: 1x5 stale}
      - {series: 'streamd_stream_expectation_breached{job="streamd", instance="b", stream="gate", expect="max_black"}', values: _x5 0 0 1x2 0x20}
      - {series: 'streamd_stream_state{job="streamd", instance="b", stream="gate", state="playing"}', values: _x5 1x25}
      - {series: 'streamd_stream_expectation_breached{job="streamd", instance="a", stream="gate", expect="min_fps"}', values: 0x5 stale}
      - {series: 'streamd_stream_expectation_breached{job="streamd", instance="a", stream="blip", expect="max_black"}', values: 0 1 1 0x27}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="blip", state="playing"}', values: 1x30}
      - {series: 'streamd_stream_expectation_breached{job="streamd", instance="a", stream="dead", expect="min_fps"}', values: 1x30}
      - {series: 'streamd_stream_state{job="streamd", instance="a", stream="dead", state="playing"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdExpectationBreached, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamdExpectationBreached
        exp_alerts: &ExpectationBreached
          - exp_labels: {severity: warning, job: streamd, stream: gate, expect: max_black}
            exp_annotations: {summary: "gate is in breach of max_black. Look at its picture and its drops on the status page."}
      - {eval_time: 7m, alertname: StreamdExpectationBreached, exp_alerts: *ExpectationBreached}
      - {eval_time: 16m, alertname: StreamdExpectationBreached, exp_alerts: []}

  - name: short breaches add up across a reload; a few, or old ones, do not
    interval: 1m
    input_series:
      - {series: 'streamd_stream_expectation_breaches_total{job="streamd", instance="a", stream="gate", expect="max_age"}', values: 0x30 1+1x3 0 1+1x3 4x60}
      - {series: 'streamd_stream_expectation_breaches_total{job="streamd", instance="a", stream="dock", expect="max_age"}', values: 50x30 51 52 53x70}
    alert_rule_test:
      - {eval_time: 34m, alertname: StreamdExpectationOftenBreached, exp_alerts: []}
      - eval_time: 39m
        alertname: StreamdExpectationOftenBreached
        exp_alerts: &ExpectationOftenBreached
          - exp_labels: {severity: warning, job: streamd, stream: gate, expect: max_age}
            exp_annotations: {summary: "gate keeps breaching max_age. Look at its graphs on the status page, or loosen the limit."}
      - {eval_time: 70m, alertname: StreamdExpectationOftenBreached, exp_alerts: *ExpectationOftenBreached}
      - {eval_time: 85m, alertname: StreamdExpectationOftenBreached, exp_alerts: []}

  - name: steady losses count across a move and a reload; fps, a burst, a trickle, silence or an outage of NATS do not
    interval: 1m
    input_series:
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="gate"}', values: 0+540x6 stale}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="gate", reason="busy"}', values: 0+60x6 stale}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="b", stream="gate"}', values: _x6 0+540x14 8160+600x30}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="b", stream="gate", reason="busy"}', values: _x6 0+60x14 840x30}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="yard", output="boxes"}', values: 0x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", output="boxes", reason="detector"}', values: 0+600x7 0+600x12 7200x30}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="yard", output="whole"}', values: 0+600x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", output="whole", reason="detector"}', values: 0x50}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="paced"}', values: 0+60x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="paced", reason="fps"}', values: 0+1740x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="paced", reason="keyframes_only"}', values: 0+1740x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="paced", reason="motion"}', values: 0+1740x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="paced", reason="clip"}', values: 0+1740x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="paced", reason="busy"}', values: 0x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", output="boxes", reason="fps"}', values: 0+60000x50}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="burst"}', values: 0+600x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="burst", reason="damaged"}', values: 0 0 900x48}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="trickle"}', values: 0+600x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="trickle", reason="damaged"}', values: 0+20x50}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="dead"}', values: 0x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="dead", reason="busy"}', values: 0x50}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="c", stream="cut"}', values: 0x15 600+600x35}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="c", stream="cut", reason="nats"}', values: 0+600x15 9000x35}
      - {series: 'streamd_nats_connected{job="streamd", instance="c"}', values: 0x15 1x35}
      - {series: 'streamd_nats_connected{job="streamd", instance="a"}', values: 1x50}
    alert_rule_test:
      - {eval_time: 10m, alertname: StreamdFramesLost, exp_alerts: []}
      - eval_time: 12m
        alertname: StreamdFramesLost
        exp_alerts: &FramesLost
          - exp_labels: {severity: warning, job: streamd, stream: gate}
            exp_annotations: {summary: "gate loses over 5% of the frames that are due. Find the reason on the status page, and its remedy in docs/troubleshooting.md."}
          - exp_labels: {severity: warning, job: streamd, stream: yard, output: boxes}
            exp_annotations: {summary: "yard (boxes) loses over 5% of the frames that are due. Find the reason on the status page, and its remedy in docs/troubleshooting.md."}
      - {eval_time: 28m, alertname: StreamdFramesLost, exp_alerts: *FramesLost}
      - {eval_time: 40m, alertname: StreamdFramesLost, exp_alerts: []}

  - name: the store is away; an election, or an outage of NATS, is not this alert
    interval: 1m
    input_series:
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="a", cluster="site"}', values: 1 0x4 1x20}
      - {series: 'streamd_nats_connected{job="streamd", instance="a"}', values: 1x30}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="b", cluster="site"}', values: 1 0 1x28}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="c", cluster="site"}', values: 0x30}
      - {series: 'streamd_nats_connected{job="streamd", instance="c"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdClusterStoreUnreachable, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamdClusterStoreUnreachable
        exp_alerts: &ClusterStoreUnreachable
          - exp_labels: {severity: critical, job: streamd, instance: a, cluster: site}
            exp_annotations: {summary: "a gets no answer from JetStream, so no stream can move. Check that it is enabled and that most of its servers are up."}
      - {eval_time: 8m, alertname: StreamdClusterStoreUnreachable, exp_alerts: *ClusterStoreUnreachable}
      - {eval_time: 12m, alertname: StreamdClusterStoreUnreachable, exp_alerts: []}

  - name: unassigned streams are one alert for all nodes; a failover, or the view of a node that is cut off, is none
    interval: 1m
    input_series:
      - {series: 'streamd_cluster_unassigned_streams{job="streamd", instance="a", cluster="site"}', values: 0 9 0 0 2x4 0x20}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="a", cluster="site"}', values: 1x30}
      - {series: 'streamd_cluster_unassigned_streams{job="streamd", instance="b", cluster="site"}', values: 0 9 0 0 2x4 0x20}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="b", cluster="site"}', values: 1x30}
      - {series: 'streamd_cluster_unassigned_streams{job="streamd", instance="c", cluster="site"}', values: 40x30}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="c", cluster="site"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 3m, alertname: StreamdStreamsUnassigned, exp_alerts: []}
      - {eval_time: 5m, alertname: StreamdStreamsUnassigned, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamdStreamsUnassigned
        exp_alerts: &StreamsUnassigned
          - exp_labels: {severity: critical, job: streamd, cluster: site}
            exp_annotations: {summary: "site has streams that no node runs. Find them on the status page, and start a node with the labels that they require."}
      - {eval_time: 11m, alertname: StreamdStreamsUnassigned, exp_alerts: *StreamsUnassigned}
      - {eval_time: 15m, alertname: StreamdStreamsUnassigned, exp_alerts: []}

  - name: configs that differ for long; a rollout, or the view of a node that is cut off, is no alert
    interval: 1m
    input_series:
      - {series: 'streamd_cluster_configs{job="streamd", instance="a", cluster="site"}', values: 2x9 1x4 2x19 1x20}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="a", cluster="site"}', values: 1x60}
      - {series: 'streamd_cluster_configs{job="streamd", instance="b", cluster="site"}', values: 2x9 1x4 2x19 1x20}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="b", cluster="site"}', values: 1x60}
      - {series: 'streamd_cluster_configs{job="streamd", instance="c", cluster="site"}', values: 2x60}
      - {series: 'streamd_cluster_store_reachable{job="streamd", instance="c", cluster="site"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdClusterConfigsDiffer, exp_alerts: []}
      - {eval_time: 29m, alertname: StreamdClusterConfigsDiffer, exp_alerts: []}
      - eval_time: 30m
        alertname: StreamdClusterConfigsDiffer
        exp_alerts: &ClusterConfigsDiffer
          - exp_labels: {severity: warning, job: streamd, cluster: site}
            exp_annotations: {summary: "The nodes of site hold different configs. See which on the status page, and finish the rollout or undo it."}
      - {eval_time: 37m, alertname: StreamdClusterConfigsDiffer, exp_alerts: *ClusterConfigsDiffer}
      - {eval_time: 41m, alertname: StreamdClusterConfigsDiffer, exp_alerts: []}

  - name: a model has no worker for two nodes; a restart of a worker is no alert
    interval: 1m
    input_series:
      - {series: 'streamd_model_up{job="streamd", instance="a", model="yolo"}', values: 1 0x5 1x20}
      - {series: 'streamd_model_up{job="streamd", instance="b", model="yolo"}', values: 1 0x5 1x20}
      - {series: 'streamd_model_up{job="streamd", instance="a", model="pose"}', values: 1 1 0 1x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdModelHasNoWorker, exp_alerts: []}
      - eval_time: 4m
        alertname: StreamdModelHasNoWorker
        exp_alerts:
          - exp_labels: {severity: critical, job: streamd, model: yolo}
            exp_annotations: {summary: "yolo has no worker, so its streams give no results. Start one on its subject, or restart the one that hangs."}
      - {eval_time: 14m, alertname: StreamdModelHasNoWorker, exp_alerts: []}

  - name: a model fails, also at 0.03 fps; a rare error or a lack of workers is not this alert
    interval: 1m
    input_series:
      - {series: 'streamd_model_requests_total{job="streamd", instance="a", model="yolo"}', values: 0+2x40}
      - {series: 'streamd_model_errors_total{job="streamd", instance="a", model="yolo", reason="bad_reply"}', values: 0+1x10 10x30}
      - {series: 'streamd_model_requests_total{job="streamd", instance="a", model="rare"}', values: 0+600x40}
      - {series: 'streamd_model_errors_total{job="streamd", instance="a", model="rare", reason="timeout"}', values: 0+6x40}
      - {series: 'streamd_model_requests_total{job="streamd", instance="a", model="gone"}', values: 0+600x40}
      - {series: 'streamd_model_errors_total{job="streamd", instance="a", model="gone", reason="no_worker"}', values: 0+600x40}
      - {series: 'streamd_model_requests_total{job="streamd", instance="a", model="hung"}', values: 0+60x40}
      - {series: 'streamd_model_errors_total{job="streamd", instance="a", model="hung", reason="timeout"}', values: 0+60x40}
      - {series: 'streamd_model_up{job="streamd", instance="a", model="hung"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamdModelFailing, exp_alerts: []}
      - eval_time: 8m
        alertname: StreamdModelFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, model: yolo}
            exp_annotations: {summary: "Over 5% of the requests to yolo fail or time out. Read its last error on the status page, and its log."}
      - {eval_time: 25m, alertname: StreamdModelFailing, exp_alerts: []}

  - name: a model holds up a camera; one that holds up a file, or whose stream is slow for another reason, is no alert
    interval: 1m
    input_series:
      - {series: 'streamd_model_saturated_seconds_total{job="streamd", instance="a", model="yolo"}', values: 0+59x20 1180x30}
      - {series: 'streamd_model_stream_info{job="streamd", instance="a", model="yolo", stream="gate"}', values: 1x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="gate", reason="busy"}', values: 0+60x50}
      - {series: 'streamd_model_saturated_seconds_total{job="streamd", instance="a", model="archive"}', values: 0+60x50}
      - {series: 'streamd_model_stream_info{job="streamd", instance="a", model="archive", stream="file"}', values: 1x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="file", reason="busy"}', values: 0x50}
      - {series: 'streamd_model_saturated_seconds_total{job="streamd", instance="a", model="quick"}', values: 0+6x50}
      - {series: 'streamd_model_stream_info{job="streamd", instance="a", model="quick", stream="yard"}', values: 1x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", reason="busy"}', values: 0+60x50}
    alert_rule_test:
      - {eval_time: 10m, alertname: StreamdModelSaturated, exp_alerts: []}
      - eval_time: 16m
        alertname: StreamdModelSaturated
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, model: yolo}
            exp_annotations: {summary: "yolo is the bottleneck, and its streams lose frames. Start more workers, or lower their fps."}
      - {eval_time: 36m, alertname: StreamdModelSaturated, exp_alerts: []}

  - name: a dataset has failed, beside one that is being indexed
    interval: 1m
    input_series:
      - {series: 'streamd_dataset_state{job="streamd", instance="a", dataset="train", state="failed"}', values: 0 1x4 0x20}
      - {series: 'streamd_dataset_state{job="streamd", instance="a", dataset="val", state="failed"}', values: 0x25}
      - {series: 'streamd_dataset_state{job="streamd", instance="a", dataset="val", state="indexing"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamdDatasetFailed, exp_alerts: []}
      - eval_time: 3m
        alertname: StreamdDatasetFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: streamd, instance: a, dataset: train}
            exp_annotations: {summary: "a cannot serve train. Remove the cause that its status page gives, and start it again."}
      - {eval_time: 14m, alertname: StreamdDatasetFailed, exp_alerts: []}

  - name: one batch fails; those of long ago do not count
    interval: 1m
    input_series:
      - {series: 'streamd_dataset_failed_batches_total{job="streamd", instance="a", dataset="train"}', values: 0x2 1x30}
      - {series: 'streamd_dataset_failed_batches_total{job="streamd", instance="a", dataset="val"}', values: 7x33}
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamdBatchesFailing, exp_alerts: []}
      - eval_time: 4m
        alertname: StreamdBatchesFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, dataset: train}
            exp_annotations: {summary: "Batches of train cannot be made. Mend or remove the video that the status page names, or set on_error to skip."}
      - {eval_time: 22m, alertname: StreamdBatchesFailing, exp_alerts: []}

  - name: many samples are skipped, and not a few
    interval: 1m
    input_series:
      - {series: 'streamd_dataset_samples_total{job="streamd", instance="a", dataset="train"}', values: 0+1000x50}
      - {series: 'streamd_dataset_skipped_samples_total{job="streamd", instance="a", dataset="train"}', values: 0+50x15 750x35}
      - {series: 'streamd_dataset_samples_total{job="streamd", instance="a", dataset="val"}', values: 0+1000x50}
      - {series: 'streamd_dataset_skipped_samples_total{job="streamd", instance="a", dataset="val"}', values: 0+5x50}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdSamplesSkipped, exp_alerts: []}
      - eval_time: 13m
        alertname: StreamdSamplesSkipped
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, dataset: train}
            exp_annotations: {summary: "Over 1% of the samples of train stand in for unreadable ones. Check the video that the status page names, or its server."}
      - {eval_time: 35m, alertname: StreamdSamplesSkipped, exp_alerts: []}

  - name: a trainer keeps waiting; one that waits as it starts is no alert
    interval: 1m
    input_series:
      - {series: 'streamd_dataset_trainer_wait_ratio{job="streamd", instance="a", dataset="train"}', values: 0.6x15 0x35}
      - {series: 'streamd_dataset_trainer_wait_ratio{job="streamd", instance="a", dataset="val"}', values: 1 1 0x48}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdTrainerStarved, exp_alerts: []}
      - eval_time: 12m
        alertname: StreamdTrainerStarved
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, dataset: train}
            exp_annotations: {summary: "A trainer of train waits for batches over 25% of its time. Give the daemon more cores, or set frame_cache."}
      - {eval_time: 35m, alertname: StreamdTrainerStarved, exp_alerts: []}

  - name: at 0.03 fps, damage to a third of a camera's frames counts, and to a hundredth does not
    interval: 1m
    input_series:
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="cellar"}', values: 0+2x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="cellar", reason="fps"}', values: 0+1778x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="cellar", reason="damaged"}', values: 0+20x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="cellar", reason="busy"}', values: 0x50}
      - {series: 'streamd_stream_frames_published_total{job="streamd", instance="a", stream="yard"}', values: 0+2x50}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", reason="fps"}', values: 0+1198x15 17970+1798x35}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", reason="damaged"}', values: 0+600x15 9000x35}
      - {series: 'streamd_stream_frames_dropped_total{job="streamd", instance="a", stream="yard", reason="busy"}', values: 0x50}
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamdFramesLost, exp_alerts: []}
      - eval_time: 13m
        alertname: StreamdFramesLost
        exp_alerts:
          - exp_labels: {severity: warning, job: streamd, stream: yard}
            exp_annotations: {summary: "yard loses over 5% of the frames that are due. Find the reason on the status page, and its remedy in docs/troubleshooting.md."}
      - {eval_time: 35m, alertname: StreamdFramesLost, exp_alerts: []}
