"""What a trade costs. `rates` and `calculation` do without Django; `selectors` reads the dated rows."""
