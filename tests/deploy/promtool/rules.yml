rule_files: [../../../deploy/prometheus/rules.yml]
evaluation_interval: 10s

tests:
  # Partition 0 tests 10 records a second throughout. It moves from a to b, with a gap, and on to c,
  # while b still shows its old value. Partition 1 stays on a.
  - name: rebalances
    interval: 10s
    input_series:
      - series: bluewatch_tests_total{deployment="d", partition="0", instance="a"}
        values: 9000 9100 9200 stale
      - series: bluewatch_tests_total{deployment="d", partition="0", instance="b"}
        values: _ _ _ _ _ 9500 9600 9600 9600 9600 stale
      - series: bluewatch_tests_total{deployment="d", partition="0", instance="c"}
        values: _ _ _ _ _ _ _ 9700 9800 stale 10000 10100 10200
      - series: bluewatch_tests_total{deployment="d", partition="1", instance="a"}
        values: 50x30
    promql_expr_test:
      - expr: sum(partition:bluewatch_tests_total:max)
        eval_time: 40s
        exp_samples: [{value: 9250}]
      - expr: sum(partition:bluewatch_tests_total:max)
        eval_time: 80s
        exp_samples: [{value: 9850}]
      - expr: sum(resets(partition:bluewatch_tests_total:max[5m]))
        eval_time: 120s
        exp_samples: [{value: 0}]
      - expr: round(sum(rate(partition:bluewatch_tests_total:max[125s])), 0.001)
        eval_time: 120s
        exp_samples: [{value: 10}]

  - name: a state reset, and a worker on a new address
    interval: 10s
    input_series:
      - series: bluewatch_tests_total{deployment="d", partition="0", instance="a"}
        values: 9000 9000 stale
      - series: bluewatch_tests_total{deployment="d", partition="0", instance="b"}
        values: _ _ _ 0+10x20
    promql_expr_test:
      - expr: sum(partition:bluewatch_tests_total:max)
        eval_time: 200s
        exp_samples: [{value: 170}]
      - expr: round(sum(increase(partition:bluewatch_tests_total:max[201s])), 10)
        eval_time: 200s
        exp_samples: [{value: 170}]

  - name: a gauge follows its partition
    interval: 10s
    input_series:
      - series: bluewatch_level{deployment="d", partition="0", instance="a"}
        values: 0.5 stale
      - series: bluewatch_level{deployment="d", partition="0", instance="b"}
        values: _ 0.25
    promql_expr_test:
      - expr: sum(partition:bluewatch_level:max)
        eval_time: 10s
        exp_samples: [{value: 0.25}]

  # Two of the flagged vessels turn out to be suspects as soon as b has the partition.
  - name: false alerts last through a handover, and fall at once
    interval: 10s
    input_series:
      - {series: 'bluewatch_false_alerts{partition="0", instance="a"}', values: 5 stale}
      - {series: 'bluewatch_false_alerts{partition="0", instance="b"}', values: _ _ 3}
      - {series: 'bluewatch_true_alerts{partition="0", instance="a"}', values: 20 stale}
      - {series: 'bluewatch_true_alerts{partition="0", instance="b"}', values: _ _ 22}
    promql_expr_test:
      - expr: &fdp >-
          sum(partition:bluewatch_false_alerts:max)
          / sum(partition:bluewatch_false_alerts:max + partition:bluewatch_true_alerts:max)
        eval_time: 10s
        exp_samples: [{value: 0.2}]
      - expr: *fdp
        eval_time: 20s
        exp_samples: [{value: 0.12}]
