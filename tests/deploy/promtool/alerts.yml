# Each case lists every series for which its alert fires; the others are there to stay quiet.
rule_files:
  - ../../../deploy/prometheus/rules.yml
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 1m
# Left to itself, promtool takes the groups in a random order.
group_eval_order: [bluewatch-partitions, bluewatch-vessels, bluewatch-workers, bluewatch-feeds]

tests:
  - name: a worker that stays down, and one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="bluewatch", instance="down"}', values: 1 0x10}
      - {series: 'up{job="bluewatch", instance="restarted"}', values: 1 1 1 0 1 1 0x5}
      - {series: 'up{job="other", instance="other"}', values: 1x10}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, deployment) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="BluewatchWorkerDown", instance="down"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertname="BluewatchNoWorker", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{alertname="BluewatchNoWorker"}', value: 1}]

  - name: partitions with no owner
    interval: 1m
    input_series:
      - &up {series: 'up{job="bluewatch", instance="a"}', values: 1x200}
      - {series: 'bluewatch_partitions{deployment="gone"}', values: 2 stale}
      - {series: 'bluewatch_partitions{deployment="half"}', values: 2x200}
      - {series: 'bluewatch_level{deployment="half", partition="0", instance="a"}', values: 1x200}
      - {series: 'bluewatch_level{deployment="half", partition="0", instance="b"}', values: 1x200}
      - {series: 'bluewatch_partitions{deployment="whole"}', values: 1x200}
      - {series: 'bluewatch_level{deployment="whole", partition="0"}', values: 1x178 stale 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="BluewatchPartitionsUnowned", deployment="gone"}', value: 1}
          - {labels: '{alertname="BluewatchPartitionsUnowned", deployment="half"}', value: 1}

  - name: stalled, and not ready
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_loop_silence_seconds{instance="stuck"}', values: 1+60x5}
      - {series: 'bluewatch_loop_silence_seconds{instance="idle"}', values: 1x5}
      - {series: 'bluewatch_ready{instance="cut-off"}', values: 1 0x4}
      - {series: 'bluewatch_ready{instance="rebalancing"}', values: 1 1 1 1 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="BluewatchWorkerStalled", instance="stuck"}', value: 1}
          - {labels: '{alertname="BluewatchWorkerNotReady", instance="cut-off"}', value: 1}

  - name: lag
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_lag_records{deployment="behind", stage="tester"}', values: 0+6000x20}
      - {series: 'bluewatch_latency_seconds_count{deployment="behind", stage="tester"}', values: 0+6000x20}
      - {series: 'bluewatch_lag_records{deployment="catching-up", stage="tester"}', values: 900000-6000x20}
      - {series: 'bluewatch_latency_seconds_count{deployment="catching-up", stage="tester"}', values: 0+6000x20}
      - {series: 'bluewatch_lag_records{deployment="fast", stage="tester"}', values: 9000+100x20}
      - {series: 'bluewatch_latency_seconds_count{deployment="fast", stage="tester"}', values: 0+6000000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="BluewatchLagGrowing", deployment="behind"}', value: 1}]

  - name: a silent feed, and one with an idle partition
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_tests_total{deployment="silent", partition="0"}', values: 0+9x4 36x40}
      - {series: 'bluewatch_tests_total{deployment="slow", partition="0"}', values: 0+1x45}
      - {series: 'bluewatch_tests_total{deployment="slow", partition="1"}', values: 7x45}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
      - expr: *firing
        eval_time: 35m
        exp_samples: [{labels: '{alertname="BluewatchFeedSilent", deployment="silent"}', value: 1}]

  - name: dead letters
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_dead_letters_total{deployment="all-bad"}', values: 0+5x12}
      - {series: 'bluewatch_tests_total{deployment="all-bad"}', values: 0x12}
      - {series: 'bluewatch_dead_letters_total{deployment="small-share"}', values: 0+100x12}
      - {series: 'bluewatch_tests_total{deployment="small-share"}', values: 0+10000x12}
      - {series: 'bluewatch_dead_letters_total{deployment="few"}', values: 0+1x12}
      - {series: 'bluewatch_tests_total{deployment="few"}', values: 0+1x12}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="BluewatchDeadLetterFlood", deployment="all-bad"}', value: 1}]

  - name: starved, with the floor to set
    interval: 1m
    input_series:
      - {series: 'bluewatch_starved_floor{deployment="d", partition="0"}', values: 0.000182x6}
    alert_rule_test:
      - {alertname: BluewatchFeedStarved, eval_time: 4m}
      - alertname: BluewatchFeedStarved
        eval_time: 6m
        exp_alerts:
          - exp_labels: {deployment: d, severity: warning}
            exp_annotations:
              summary: The smallest p-values of d are too large to be discovered.
              action: >-
                Have the feed send p_floor, or stop the workers, run `bluewatch state reset`, and
                start them with --p-floor 0.000182. That may not be enough: the workers' logs give
                the calibration size that would reach the level.

  - name: blind alerts, blind tests without vessels, and blind tests beside alerts that see
    interval: 1m
    input_series:
      - {series: 'bluewatch_blind{deployment="d", partition="0", sensor="jumps", layer="alerts"}', values: 1x6}
      - {series: 'bluewatch_blind_one_in{deployment="d", partition="0", sensor="jumps", layer="alerts"}', values: 120x6}
      - {series: 'bluewatch_blind_calibration_size{deployment="d", partition="0", sensor="jumps", layer="alerts"}', values: 1200000x6}
      - {series: 'bluewatch_blind_allowance{deployment="d", partition="0", sensor="jumps", layer="alerts"}', values: 0.25x6}
      - {series: 'bluewatch_blind{deployment="d", partition="0", layer="tests"}', values: 1x6}
      - {series: 'bluewatch_blind_one_in{deployment="d", partition="0", layer="tests"}', values: 9x6}
      - {series: 'bluewatch_blind_calibration_size{deployment="d", partition="0", layer="tests"}', values: 900x6}
      - {series: 'bluewatch_blind{deployment="d", partition="0", sensor="cured", layer="alerts"}', values: 0x6}
      - {series: 'bluewatch_blind{deployment="d", partition="0", sensor="cured", layer="tests"}', values: 1x6}
      - {series: 'bluewatch_blind_one_in{deployment="d", partition="0", sensor="cured", layer="tests"}', values: 50x6}
    alert_rule_test:
      - {alertname: BluewatchBlind, eval_time: 4m}
      - alertname: BluewatchBlind
        eval_time: 6m
        exp_alerts:
          - exp_labels: {deployment: d, sensor: jumps, layer: alerts, severity: warning}
            exp_annotations:
              summary: "d is blind on sensor jumps: the clearest suspect has a 1 in 120 chance for each report."
              action: >-
                Silence does not mean that there is no suspect. Calibrate the classifier on 1200000
                ordinary scores, or restart the workers with --allowance 0.25 to accept that many
                false alerts a day.
          - exp_labels: {deployment: d, layer: tests, severity: warning}
            exp_annotations:
              summary: "d is blind: the clearest suspect has a 1 in 9 chance for each report."
              action: >-
                Silence does not mean that there is no suspect. Calibrate the classifier on 900
                ordinary scores.

  - name: one sensor miscalibrated, and another mostly suspect
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_sensor_miscalibrated{deployment="d", partition="0", sensor="lasting"}', values: 0 1x3}
      - {series: 'bluewatch_sensor_miscalibrated{deployment="d", partition="1", sensor="lasting"}', values: 0x4}
      - {series: 'bluewatch_sensor_miscalibrated{deployment="d", partition="0", sensor="brief"}', values: 0 0 0 1 0}
      - {series: 'bluewatch_mostly_suspect{deployment="d", partition="0"}', values: 0 1x3}
      - {series: 'bluewatch_mostly_suspect{deployment="d", partition="0", sensor="brief"}', values: 0 0 0 1 0}
    promql_expr_test:
      - expr: count by (alertname, deployment, sensor) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="BluewatchFeedMiscalibrated", deployment="d", sensor="lasting"}', value: 1}
          - {labels: '{alertname="BluewatchFeedMostlySuspect", deployment="d"}', value: 1}

  - name: FDP of 7% among 10,000 discoveries, of 5.5% among as many, and of 30% among 10
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_alpha{deployment="broken"}', values: 0.05x3}
      - {series: 'bluewatch_false_discoveries_total{deployment="broken"}', values: 700x3}
      - {series: 'bluewatch_true_discoveries_total{deployment="broken"}', values: 9300x3}
      - {series: 'bluewatch_alpha{deployment="unlucky"}', values: 0.05x3}
      - {series: 'bluewatch_false_discoveries_total{deployment="unlucky"}', values: 550x3}
      - {series: 'bluewatch_true_discoveries_total{deployment="unlucky"}', values: 9450x3}
      - {series: 'bluewatch_alpha{deployment="young"}', values: 0.05x3}
      - {series: 'bluewatch_false_discoveries_total{deployment="young"}', values: 3x3}
      - {series: 'bluewatch_true_discoveries_total{deployment="young"}', values: 7x3}
      - {series: 'bluewatch_alpha{deployment="no-truth"}', values: 0.05x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="BluewatchFdpAboveAlpha", deployment="broken"}', value: 1}]

  - name: a new vessel alert at minute 20, the first of a deployment too
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_alerts_total{deployment="first", partition="0", instance="a"}', values: 0x19 1x10}
      - {series: 'bluewatch_alerts_total{deployment="unscraped", partition="0", instance="a"}', values: _x20 1x10}
      - {series: 'bluewatch_alerts_total{deployment="later", partition="0", instance="a"}', values: 7x19 8x10}
      - {series: 'bluewatch_alerts_total{deployment="later", partition="1", instance="a"}', values: 3x30}
      - {series: 'bluewatch_alerts_total{deployment="in-a-handover", partition="0", instance="a"}', values: 7x18 stale}
      - {series: 'bluewatch_alerts_total{deployment="in-a-handover", partition="0", instance="b"}', values: _x20 8x10}
      - {series: 'bluewatch_alerts_total{deployment="in-an-outage", partition="0", instance="a"}', values: 7x7 stale _x11 8x10}
      - {series: 'bluewatch_alerts_total{deployment="after-a-reset", partition="0", instance="a"}', values: 1x17 0 0 1x10}
      - {series: 'bluewatch_alerts_total{deployment="after-a-reset-in-an-outage", partition="0", instance="a"}', values: 7x7 stale _x11 1x10}
      - {series: 'bluewatch_alerts_total{deployment="quiet", partition="0", instance="a"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="first"}', value: 1}
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="unscraped"}', value: 1}
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="later"}', value: 1}
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="in-a-handover"}', value: 1}
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="in-an-outage"}', value: 1}
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="after-a-reset"}', value: 1}
          - {labels: '{alertname="BluewatchVesselFlagged", deployment="after-a-reset-in-an-outage"}', value: 1}
      - expr: *firing
        eval_time: 26m

  - name: no new vessel alert in a restart, a rebalance, an outage or a reset
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_alerts_total{deployment="restart", partition="0", instance="a"}', values: 7x14 stale 7x30}
      - {series: 'bluewatch_alerts_total{deployment="rebalance", partition="0", instance="a"}', values: 7x14 stale}
      - {series: 'bluewatch_alerts_total{deployment="rebalance", partition="0", instance="b"}', values: _x16 7x30}
      - {series: 'bluewatch_alerts_total{deployment="overlap", partition="0", instance="a"}', values: 7x16 stale}
      - {series: 'bluewatch_alerts_total{deployment="overlap", partition="0", instance="b"}', values: _x14 7x30}
      - {series: 'bluewatch_alerts_total{deployment="outage", partition="0", instance="a"}', values: 7x14 stale}
      - {series: 'bluewatch_alerts_total{deployment="outage", partition="0", instance="b"}', values: _x35 7x10}
      - {series: 'bluewatch_alerts_total{deployment="outage", partition="1", instance="a"}', values: 2x45}
      - {series: 'bluewatch_alerts_total{deployment="reset", partition="0", instance="a"}', values: 7x14 0x30}
      - {series: 'bluewatch_alerts_total{deployment="reset-and-moved", partition="0", instance="a"}', values: 7x14 stale}
      - {series: 'bluewatch_alerts_total{deployment="reset-and-moved", partition="0", instance="b"}', values: _x16 0x30}
    promql_expr_test:
      # Their first sight, at minute 0, does count.
      - expr: count(count_over_time(ALERTS[45m]))
        eval_time: 44m
        exp_samples: [{value: 6}]
      - expr: count_over_time(ALERTS[38m])
        eval_time: 44m

  - name: a new vessel alert says how many, and where to look
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_alerts_total{deployment="d", partition="0", instance="a"}', values: 4x9 5}
      - {series: 'bluewatch_alerts_total{deployment="d", partition="1", instance="a"}', values: 0x9 2}
    alert_rule_test:
      - alertname: BluewatchVesselFlagged
        eval_time: 10m
        exp_alerts:
          - exp_labels: {deployment: d, severity: vessel}
            exp_annotations:
              summary: "d has new vessel alerts: 3 in 5 minutes."
              action: >-
                See the vessels and their evidence with
                `bluewatch alerts --broker HOST:PORT --prefix d`.

  - name: a split vessel that one of two workers sees
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_split_vessels{deployment="split", instance="a"}', values: 0 1 1}
      - {series: 'bluewatch_split_vessels{deployment="split", instance="b"}', values: 0 0 0}
      - {series: 'bluewatch_split_vessels{deployment="keyed", instance="a"}', values: 0 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="BluewatchVesselSplit", deployment="split"}', value: 1}

  - name: vessel FDP of 21% among 100 alerts, of 20%, of 21% with an allowance, and put right
    interval: 1m
    input_series:
      - *up
      - {series: 'bluewatch_alpha{deployment="broken"}', values: 0.05x3}
      - {series: 'bluewatch_allowance{deployment="broken"}', values: 0x3}
      - {series: 'bluewatch_false_alerts{deployment="broken"}', values: 21x3}
      - {series: 'bluewatch_true_alerts{deployment="broken"}', values: 79x3}
      - {series: 'bluewatch_alpha{deployment="unlucky"}', values: 0.05x3}
      - {series: 'bluewatch_allowance{deployment="unlucky"}', values: 0x3}
      - {series: 'bluewatch_false_alerts{deployment="unlucky"}', values: 20x3}
      - {series: 'bluewatch_true_alerts{deployment="unlucky"}', values: 80x3}
      - {series: 'bluewatch_alpha{deployment="allowed"}', values: 0.05x3}
      - {series: 'bluewatch_allowance{deployment="allowed"}', values: 1x3}
      - {series: 'bluewatch_false_alerts{deployment="allowed"}', values: 21x3}
      - {series: 'bluewatch_true_alerts{deployment="allowed"}', values: 79x3}
      - {series: 'bluewatch_alpha{deployment="turned-suspect"}', values: 0.05x3}
      - {series: 'bluewatch_allowance{deployment="turned-suspect"}', values: 0x3}
      - {series: 'bluewatch_false_alerts{deployment="turned-suspect"}', values: 30 30 30 5}
      - {series: 'bluewatch_true_alerts{deployment="turned-suspect"}', values: 70 70 70 95}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="BluewatchVesselFdpAboveAlpha", deployment="broken"}', value: 1}
