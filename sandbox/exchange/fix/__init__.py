"""The FIX 4.4 side of the exchange. `docs/contributing/fix.md` gives the rules of engagement."""
