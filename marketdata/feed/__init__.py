"""The feed handler: from the exchange's two UDP lines to the latest quotes in Redis."""
