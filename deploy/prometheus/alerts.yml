groups:
  - name: kite
    rules:
      - alert: TradingStopped
        expr: kite_trading_is{state="stopped"} == 1
        for: 10s
        labels: { severity: page }
        annotations: { summary: "Clients cannot trade. The board gives the cause." }
      - alert: TradingSlow
        expr: avg_over_time(kite_trading_is{state="slow"}[1m]) > 0.5
        labels: { severity: page }
        annotations: { summary: "Trading has been slow for most of a minute." }
      - alert: IncidentNotReported
        expr: kite_unreported_incidents > 0
        labels: { severity: page }
        annotations: { summary: "Tell the exchanges and the clients within two hours of the incident's start." }
      - alert: PlacementSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(kite_placement_seconds_bucket[1m]))) > 0.1
        for: 1m
        labels: { severity: warn }
        annotations: { summary: "Placement p99 is over 100 ms." }
      - alert: OrderUnknown
        expr: kite_oldest_unknown_seconds > 30
        labels: { severity: page }
        annotations: { summary: "The exchange has not told an order's fate for 30 s." }
      - alert: OpenBreaks
        expr: kite_open_breaks > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Our books differ from the street's." }
      - alert: PricesDelayed
        expr: kite_prices_behind_seconds > 1.2 and kite_market_is_open == 1
        for: 10s
        labels: { severity: page }
        annotations: { summary: "Prices are more than 1.2 s old." }
      - alert: ProcessDown
        expr: up{job="kite"} == 0
        for: 30s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.process }} is not answering." }
      - alert: NothingWatches
        expr: absent(kite_market_is_open)
        for: 1m
        labels: { severity: page }
        annotations: { summary: "The watch process is not scraped, so most of these alerts cannot fire." }
      - alert: NoStandby
        expr: count by (of) (kite_is_owner) < 2 * sum by (of) (kite_is_owner)
        for: 5m
        labels: { severity: warn }
        annotations: { summary: "An owner of {{ $labels.of }} has no standby." }
      - alert: LineDown
        expr: kite_line_is_level == 0 and on () kite_market_is_open == 1
        for: 30s
        labels: { severity: warn }
        annotations: { summary: "FIX line {{ $labels.line }} is down." }
      - alert: StoreDown
        expr: kite_store_is_up == 0
        for: 10s
        labels: { severity: page }
        annotations: { summary: "{{ $labels.store }} cannot be reached." }
      - alert: TriggersBehind
        expr: time() - max(kite_triggers_caught_up_timestamp_seconds) > 10
        for: 10s
        labels: { severity: page }
        annotations: { summary: "GTTs and alerts are being checked over 10 s late." }
      - alert: OutboxBehind
        expr: kite_outbox_lag_seconds > 60
        for: 2m
        labels: { severity: warn }
        annotations: { summary: "Postbacks and e-mail are over a minute late." }
      - alert: Degraded
        expr: kite_degradation_level > 0
        for: 2m
        labels: { severity: warn }
        annotations: { summary: "The broker is giving up charts, depth or reports to keep orders flowing." }
      - alert: ServerErrors
        expr: increase(kite_error_replies_total{status="500"}[5m]) > 0
        labels: { severity: warn }
        annotations: { summary: "{{ $labels.process }} has answered with an internal error. Its log has the cause." }
