"""The simulated exchange: a process of its own, with no Django. `docs/contributing/exchange.md` is its manual."""
