"""Judges the broker's decisions at the true prices. It follows `docs/risk.md`, and uses no code of `risk`."""
