"""The tick log: every price change, in order, in Postgres. A reader resumes from where it stopped."""
