"""A transactional outbox: messages are committed with the change that caused them, and delivered at least once."""
