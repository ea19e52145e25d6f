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
      - alert: PricesStale
        expr: kite_close_only{code="PRICES_STALE"} == 1
        labels: { severity: page }
        annotations: { summary: "The feed is silent, so accounts with positions on margin can only close them." }
      - alert: PriceUnknown
        expr: kite_close_only{code="PRICE_UNKNOWN"} == 1 and on () kite_market_is_open == 1
        for: 30s
        labels: { severity: page }
        annotations: { summary: "An instrument that is held on margin has no price, so its holders can only close." }
      - alert: MarginRatesStale
        expr: kite_close_only{code="NO_RATES"} == 1
        labels: { severity: page }
        annotations: { summary: "Today's VaR or SPAN file is not loaded, so no position can be opened on its rates." }
      - alert: CorporateActionPending
        expr: kite_close_only{code="CORPORATE_ACTION_PENDING"} == 1
        labels: { severity: page }
        annotations: { summary: "An ex-date has come before the end of day booked it, so its holders can only close." }
      - alert: ExpiryNotSettled
        expr: kite_close_only{code="EXPIRY_NOT_SETTLED"} == 1
        labels: { severity: page }
        annotations: { summary: "An expiry day has passed and is not settled. Run its end of day." }
      - alert: BrokerCloseOnly
        expr: kite_close_only{code="BROKER_CLOSE_ONLY"} == 1
        labels: { severity: page }
        annotations: { summary: "The broker's collateral is used up or is not set, so clients can only close." }
      - alert: RestoreHalt
        expr: kite_close_only{code="RESTORING"} == 1
        labels: { severity: page }
        annotations: { summary: "The broker is halted after a restore, and takes only cancels. Run kite restore." }
      - alert: ReportDisputed
        expr: kite_close_only{code="REPORT_DISPUTED"} == 1
        labels: { severity: page }
        annotations: { summary: "A report was not booked, so its account can only close until the break is resolved." }
      - alert: CloseOnly
        expr: >-
          kite_close_only{code!~"PRICES_STALE|PRICE_UNKNOWN|NO_RATES|CORPORATE_ACTION_PENDING|EXPIRY_NOT_SETTLED|BROKER_CLOSE_ONLY|RESTORING|REPORT_DISPUTED"}
          == 1
        labels: { severity: page }
        annotations: { summary: "Accounts cannot open positions because of {{ $labels.code }}. The board says more." }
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
