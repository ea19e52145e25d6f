"""The tape: every change of price, in order, in Postgres. A reader that was away goes on from where it stopped."""
