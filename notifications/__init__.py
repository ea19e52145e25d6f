"""Notifications to clients, by WebSocket and e-mail, and order postbacks to their apps."""
