rule_files: [alerts.yml]
evaluation_interval: 5s
tests:
  - name: a stop pages after ten seconds, and a takeover of five does not
    interval: 5s
    input_series:
      - series: kite_trading_is{state="stopped"}
        values: 0 1 0 1 1 1
    alert_rule_test:
      - { alertname: TradingStopped, eval_time: 5s, exp_alerts: [] }
      - alertname: TradingStopped
        eval_time: 25s
        exp_alerts:
          - exp_labels: { severity: page, state: stopped }
            exp_annotations: { summary: "Clients cannot trade. The board gives the cause." }

  - name: a line may be down while the market is closed
    interval: 1m
    input_series:
      - series: kite_line_is_level{line="A1"}
        values: 0 0 0 0
      - series: kite_market_is_open
        values: 0 0 1 1
    alert_rule_test:
      - { alertname: LineDown, eval_time: 90s, exp_alerts: [] }
      - alertname: LineDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warn, line: A1 }
            exp_annotations: { summary: "FIX line A1 is down." }

  - name: two slow placements in a hundred miss the objective
    interval: 5s
    input_series:
      - series: kite_placement_seconds_bucket{le="0.1"}
        values: 0+98x40
      - series: kite_placement_seconds_bucket{le="0.2"}
        values: 0+100x40
      - series: kite_placement_seconds_bucket{le="+Inf"}
        values: 0+100x40
    alert_rule_test:
      - alertname: PlacementSlow
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warn }
            exp_annotations: { summary: "Placement p99 is over 100 ms." }

  - name: only the owner that is alone lacks a standby
    interval: 1m
    input_series:
      - series: kite_is_owner{of="rms", process="rms"}
        values: 1x6
      - series: kite_is_owner{of="rms", process="rms-2"}
        values: 0x6
      - series: kite_is_owner{of="gateway", process="gateway"}
        values: 1x6
    alert_rule_test:
      - alertname: NoStandby
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warn, of: gateway }
            exp_annotations: { summary: "An owner of gateway has no standby." }
