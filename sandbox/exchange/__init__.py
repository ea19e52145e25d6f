"""The simulated exchange: a process of its own, with no Django. `docs/exchange.md` is its manual."""
