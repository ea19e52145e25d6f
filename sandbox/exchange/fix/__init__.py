"""The FIX 4.4 side of the exchange. `docs/fix.md` gives the rules of engagement."""
