# critical: records go undecided, or a guarantee is in doubt. warning: look within the day.
# vessel: nothing is broken; it is for the watch officer, at once.
groups:
  - name: bluewatch-vessels
    rules:
      - alert: BluewatchVesselFlagged
        expr: deployment:bluewatch_alerts:new5m > 0
        labels: {severity: vessel}
        annotations:
          summary: "{{ $labels.deployment }} has new vessel alerts: {{ $value }} in 5 minutes."
          action: >-
            See the vessels and their evidence with
            `bluewatch alerts --broker HOST:PORT --prefix {{ $labels.deployment }}`.

      # Two workers may count the same vessel. Each counts it for 15 minutes, or until it restarts.
      - alert: BluewatchVesselSplit
        expr: max by (deployment) (bluewatch_split_vessels) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A vessel's reports reach {{ $labels.deployment }} on several partitions.
          action: >-
            Have every feed use vessel_id as the key, and the same partitioner. The workers' logs
            name the vessels. Until then each partition can flag such a vessel, and the promise about
            vessels may not hold.

      # The margin is that of BluewatchFdpAboveAlpha, below.
      - alert: BluewatchVesselFdpAboveAlpha
        expr: |
          sum by (deployment) (partition:bluewatch_false_alerts:max)
          > deployment:bluewatch_false_alerts:allowed
            + sqrt(18 * deployment:bluewatch_false_alerts:allowed) + 6
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.deployment }} has flagged more innocent vessels than alpha and chance explain."
          action: >-
            An assumption of the promise about vessels fails. Look for invalid p-values, a fault that
            many vessels share, wrong truth, forgery, or an --allowance that was in force earlier.

  - name: bluewatch-workers
    rules:
      - alert: BluewatchWorkerDown
        expr: up{job="bluewatch"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} does not answer.
          action: >-
            Read the end of its log. Exit code 3 is a refusal, which says what to do and which no
            restart cures. Other workers take over its partitions meanwhile.

      - alert: BluewatchNoWorker
        expr: absent(up{job="bluewatch"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus reaches no worker.
          action: >-
            Start a worker. If one runs, check its --metrics-host and the scrape configuration.

      # Remembers a deployment for a day, since one with no worker left exports nothing.
      - alert: BluewatchPartitionsUnowned
        expr: |
          max by (deployment) (last_over_time(bluewatch_partitions[1d]))
          - (
            count by (deployment) (partition:bluewatch_level:max)
            or 0 * max by (deployment) (last_over_time(bluewatch_partitions[1d]))
          ) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker tests {{ $value }} of the partitions of {{ $labels.deployment }}.
          action: >-
            Start a worker, or read the logs of those that run. Records wait in Kafka until
            retention removes them. If the deployment was retired, silence this for a day.

      - alert: BluewatchWorkerStalled
        expr: bluewatch_loop_silence_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.stage }} stage of worker {{ $labels.instance }} is stuck.
          action: Save its log and restart it. It goes on from its checkpoints.

      - alert: BluewatchWorkerNotReady
        expr: bluewatch_ready == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} cannot reach Kafka or join its group.
          action: Its log names the cause. Check the brokers and the network. It keeps trying.

      # The backlog is over 1,000 records and over 30 seconds of work, and rising.
      - alert: BluewatchLagGrowing
        expr: |
          stage:bluewatch_lag_records:sum > 1000
          and stage:bluewatch_lag_records:sum
            > 30 * sum by (deployment, stage) (rate(bluewatch_latency_seconds_count[5m]))
          and deriv(stage:bluewatch_lag_records:sum[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage of {{ $labels.deployment }} is falling behind.
          action: >-
            If workers use a whole core each, add workers, up to one for each partition. If they do
            not, look at the brokers and at aborted transactions.

  - name: bluewatch-feeds
    rules:
      - alert: BluewatchFeedSilent
        expr: sum by (deployment) (increase(partition:bluewatch_tests_total:max[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} has tested nothing for half an hour."
          action: Check the classifier, and that it publishes to this deployment's topic.

      # Over 5% of the records, and at least 10 of them.
      - alert: BluewatchDeadLetterFlood
        expr: |
          sum by (deployment) (rate(partition:bluewatch_dead_letters_total:max[5m]))
          / sum by (deployment) (
            rate(partition:bluewatch_dead_letters_total:max[5m])
            + rate(partition:bluewatch_tests_total:max[5m])
          ) > 0.05
          and sum by (deployment) (increase(partition:bluewatch_dead_letters_total:max[5m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the records of {{ $labels.deployment }} are invalid.
          action: >-
            Read the reasons on {{ $labels.deployment }}.dead-letters and fix the sender. These
            records were not tested.

      - alert: BluewatchFeedStarved
        expr: max by (deployment) (partition:bluewatch_starved_floor:max) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The smallest p-values of {{ $labels.deployment }} are too large to be discovered.
          action: >-
            Have the feed send p_floor, or stop the workers, run `bluewatch state reset`, and start
            them with --p-floor {{ $value }}. That may not be enough: the workers' logs give the
            calibration size that would reach the level.

      - alert: BluewatchBlind
        expr: |
          max by (deployment, sensor, layer) (
            bluewatch_blind_one_in
            and on (deployment, partition, sensor, layer) sensor:bluewatch_blind:max
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.deployment }} is blind{{ with $labels.sensor }} on sensor {{ . }}{{ end }}:
            the clearest suspect has a 1 in {{ $value | printf "%.0f" }} chance for each report.
          action: >-
            {{ $of := printf "{deployment=%q, sensor=%q, layer=%q}" $labels.deployment $labels.sensor $labels.layer -}}
            Silence does not mean that there is no suspect. Calibrate the classifier on
            {{ range printf "max(bluewatch_blind_calibration_size%s)" $of | query }}{{ .Value | printf "%.0f" }}{{ else }}more{{ end }}
            ordinary scores{{ range printf "max(bluewatch_blind_allowance%s)" $of | query }}, or
            restart the workers with --allowance {{ .Value }} to accept that many false alerts a
            day{{ end }}.

      - alert: BluewatchFeedMiscalibrated
        expr: sum by (deployment, sensor) (sensor:bluewatch_miscalibrated:max) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The p-values of {{ with $labels.sensor }}sensor {{ . }} of {{ end }}{{ $labels.deployment }}
            do not look valid.
          action: >-
            Distrust decisions marked miscalibrated; the workers' logs name the symptom. Check that
            the calibration fits today's traffic. A sensor that forwards only p-values up to T must
            declare that, with the field p_ceiling or --p-ceiling T.

      - alert: BluewatchFeedMostlySuspect
        expr: sum by (deployment, sensor) (sensor:bluewatch_mostly_suspect:max) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Most records of {{ with $labels.sensor }}sensor {{ . }} of {{ end }}{{ $labels.deployment }}
            are suspect.
          action: >-
            That can be real. More often class probabilities or scores are sent as p-values, or the
            wrong tail was taken. Send scores with `bluewatch produce --score-column NAME
            --calibration FILE`.

      # Bernstein's inequality: a count of independent events with mean at most m exceeds
      # m + sqrt(2 L m) + 2 L / 3 with chance under exp(-L). Here L = 9.
      - alert: BluewatchFdpAboveAlpha
        expr: |
          sum by (deployment) (partition:bluewatch_false_discoveries_total:max)
          > deployment:bluewatch_false_discoveries:allowed
            + sqrt(18 * deployment:bluewatch_false_discoveries:allowed) + 6
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.deployment }} has more false discoveries than alpha and chance explain."
          action: >-
            An assumption of the guarantee fails. Look for invalid or dependent p-values, records
            sent twice, wrong truth, forgery, or a procedure with no guarantee.
