"""Judges the broker's decisions at the true prices. It follows `docs/trading/risk.md`, and uses no code of `risk`."""
