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

  - name: each cause of close-only pages once, and a missing price only while the market is open
    interval: 1m
    input_series:
      - { series: kite_market_is_open, values: 0 1 1 }
      - { series: 'kite_close_only{code="PRICES_STALE"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="PRICE_UNKNOWN"}', values: 1 1 1 }
      - { series: 'kite_close_only{code="NO_RATES"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="CORPORATE_ACTION_PENDING"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="EXPIRY_NOT_SETTLED"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="BROKER_CLOSE_ONLY"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="RESTORING"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="REPORT_DISPUTED"}', values: 0 1 1 }
      - { series: 'kite_close_only{code="SOME_HALT"}', values: 0 1 1 }
    alert_rule_test:
      - { alertname: PricesStale, eval_time: 30s, exp_alerts: [] }
      - alertname: PricesStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: PRICES_STALE }
            exp_annotations:
              summary: "The feed is silent, so accounts with positions on margin can only close them."
      - { alertname: PriceUnknown, eval_time: 30s, exp_alerts: [] }
      - alertname: PriceUnknown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: PRICE_UNKNOWN }
            exp_annotations:
              summary: "An instrument that is held on margin has no price, so its holders can only close."
      - { alertname: MarginRatesStale, eval_time: 30s, exp_alerts: [] }
      - alertname: MarginRatesStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: NO_RATES }
            exp_annotations:
              summary: "Today's VaR or SPAN file is not loaded, so no position can be opened on its rates."
      - { alertname: CorporateActionPending, eval_time: 30s, exp_alerts: [] }
      - alertname: CorporateActionPending
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: CORPORATE_ACTION_PENDING }
            exp_annotations:
              summary: "An ex-date has come before the end of day booked it, so its holders can only close."
      - { alertname: ExpiryNotSettled, eval_time: 30s, exp_alerts: [] }
      - alertname: ExpiryNotSettled
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: EXPIRY_NOT_SETTLED }
            exp_annotations:
              summary: "An expiry day has passed and is not settled. Run its end of day."
      - { alertname: BrokerCloseOnly, eval_time: 30s, exp_alerts: [] }
      - alertname: BrokerCloseOnly
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: BROKER_CLOSE_ONLY }
            exp_annotations:
              summary: "The broker's collateral is used up or is not set, so clients can only close."
      - { alertname: RestoreHalt, eval_time: 30s, exp_alerts: [] }
      - alertname: RestoreHalt
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: RESTORING }
            exp_annotations:
              summary: "The broker is halted after a restore, and takes only cancels. Run kite restore."
      - { alertname: ReportDisputed, eval_time: 30s, exp_alerts: [] }
      - alertname: ReportDisputed
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: REPORT_DISPUTED }
            exp_annotations:
              summary: "A report was not booked, so its account can only close until the break is resolved."
      - { alertname: CloseOnly, eval_time: 30s, exp_alerts: [] }
      - alertname: CloseOnly
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: page, code: SOME_HALT }
            exp_annotations:
              summary: "Accounts cannot open positions because of SOME_HALT. The board says more."
