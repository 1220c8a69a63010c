# One series for each partition, whichever worker owns it. Sum or take rates of these, never of the
# workers' own series: in a rebalance those end, begin at a large value, or overlap.
groups:
  - name: bluewatch-partitions
    rules:
      # Counters are lifetime totals, so the largest is the newest. Holding each worker's last value
      # bridges a handover or a restart, where a dip would read as a counter reset.
      - record: partition:bluewatch_alerts_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_alerts_total[2m]))
      - record: partition:bluewatch_late_alerts_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_late_alerts_total[2m]))
      - record: partition:bluewatch_vessels_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_vessels_total[2m]))
      - record: partition:bluewatch_suspects_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_suspects_total[2m]))
      - record: partition:bluewatch_tests_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_tests_total[2m]))
      - record: partition:bluewatch_discoveries_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_discoveries_total[2m]))
      - record: partition:bluewatch_charged_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_charged_total[2m]))
      - record: partition:bluewatch_alternatives_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_alternatives_total[2m]))
      - record: partition:bluewatch_true_discoveries_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_true_discoveries_total[2m]))
      - record: partition:bluewatch_false_discoveries_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_false_discoveries_total[2m]))
      - record: partition:bluewatch_dead_letters_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_dead_letters_total[2m]))
      - record: partition:bluewatch_stolen_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_stolen_total[2m]))
      - record: partition:bluewatch_altered_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_altered_total[2m]))

      - record: partition:bluewatch_unattacked_suspects_total:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_unattacked_suspects_total[2m]))
      - record: partition:bluewatch_shadow_discoveries_total:max
        expr: >-
          max by (deployment, partition, procedure, feed)
          (last_over_time(bluewatch_shadow_discoveries_total[2m]))
      - record: partition:bluewatch_shadow_alternatives_total:max
        expr: >-
          max by (deployment, partition, procedure, feed)
          (last_over_time(bluewatch_shadow_alternatives_total[2m]))
      - record: partition:bluewatch_shadow_true_discoveries_total:max
        expr: >-
          max by (deployment, partition, procedure, feed)
          (last_over_time(bluewatch_shadow_true_discoveries_total[2m]))
      - record: partition:bluewatch_shadow_false_discoveries_total:max
        expr: >-
          max by (deployment, partition, procedure, feed)
          (last_over_time(bluewatch_shadow_false_discoveries_total[2m]))
      - record: sensor:bluewatch_tests_total:max
        expr: >-
          max by (deployment, partition, sensor) (last_over_time(bluewatch_sensor_tests_total[2m]))
      - record: sensor:bluewatch_discoveries_total:max
        expr: >-
          max by (deployment, partition, sensor)
          (last_over_time(bluewatch_sensor_discoveries_total[2m]))

      # A flagged vessel that turns out to be a suspect moves from false to true. So true alerts only
      # rise, and are held like a counter; false ones are held only while no worker gives them.
      - record: partition:bluewatch_true_alerts:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_true_alerts[2m]))
      - record: partition:bluewatch_unattacked_true_alerts:max
        expr: max by (deployment, partition) (last_over_time(bluewatch_unattacked_true_alerts[2m]))
      - record: partition:bluewatch_false_alerts:max
        expr: >-
          max by (deployment, partition) (bluewatch_false_alerts)
          or max by (deployment, partition) (last_over_time(bluewatch_false_alerts[2m]))
      - record: partition:bluewatch_unattacked_false_alerts:max
        expr: >-
          max by (deployment, partition) (bluewatch_unattacked_false_alerts)
          or max by (deployment, partition) (last_over_time(bluewatch_unattacked_false_alerts[2m]))

      # Other gauges are not held: a former owner's value would hide the present one's.
      - record: partition:bluewatch_alert_level:max
        expr: max by (deployment, partition) (bluewatch_alert_level)
      - record: partition:bluewatch_vessels_remembered:max
        expr: max by (deployment, partition) (bluewatch_vessels_remembered)
      - record: partition:bluewatch_level:max
        expr: max by (deployment, partition) (bluewatch_level)
      - record: partition:bluewatch_wealth:max
        expr: max by (deployment, partition) (bluewatch_wealth)
      - record: partition:bluewatch_starved:max
        expr: max by (deployment, partition) (bluewatch_starved)
      - record: partition:bluewatch_starved_floor:max
        expr: max by (deployment, partition) (bluewatch_starved_floor)
      - record: partition:bluewatch_miscalibrated:max
        expr: max by (deployment, partition) (bluewatch_miscalibrated)
      - record: sensor:bluewatch_miscalibrated:max
        expr: max by (deployment, partition, sensor) (bluewatch_sensor_miscalibrated)
      - record: sensor:bluewatch_mostly_suspect:max
        expr: max by (deployment, partition, sensor) (bluewatch_mostly_suspect)
      # Of the level that matters: the alerts' where a sensor's records name vessels, else the tests'.
      - record: sensor:bluewatch_blind:max
        expr: >-
          max by (deployment, partition, sensor, layer) (bluewatch_blind{layer="alerts"})
          or on (deployment, partition, sensor)
          max by (deployment, partition, sensor, layer) (bluewatch_blind)
      - record: partition:bluewatch_shadow_level:max
        expr: max by (deployment, partition, procedure, feed) (bluewatch_shadow_level)
      - record: partition:bluewatch_lag_records:max
        expr: max by (deployment, partition, stage) (bluewatch_lag_records)

      - record: stage:bluewatch_lag_records:sum
        expr: sum by (deployment, stage) (partition:bluewatch_lag_records:max)
      # Vessels flagged in the last 5 minutes. increase() would miss those before a partition's first
      # scrape, and those of an outage. In turn: all since a reset; the rise from the last value
      # known 5 minutes ago; all, if that value was higher or there is none.
      - record: deployment:bluewatch_alerts:new5m
        expr: |
          sum by (deployment) (
            (partition:bluewatch_alerts_total:max
              and resets(partition:bluewatch_alerts_total:max[5m]) > 0)
            or (partition:bluewatch_alerts_total:max
              - last_over_time(partition:bluewatch_alerts_total:max[1d] offset 5m) >= 0)
            or partition:bluewatch_alerts_total:max
          )
      # The most false alerts that the guarantee expects among those that carry truth. Absent with an
      # allowance, which adds to them by the days in the records' times: Prometheus has no such count.
      - record: deployment:bluewatch_false_alerts:allowed
        expr: |
          max by (deployment) (bluewatch_alpha)
          * sum by (deployment) (
            partition:bluewatch_true_alerts:max + partition:bluewatch_false_alerts:max
          )
          and max by (deployment) (bluewatch_allowance) == 0
      # The most false discoveries that the guarantee expects among those that carry truth.
      - record: deployment:bluewatch_false_discoveries:allowed
        expr: |
          max by (deployment) (bluewatch_alpha)
          * sum by (deployment) (
            partition:bluewatch_true_discoveries_total:max
            + partition:bluewatch_false_discoveries_total:max
          )
