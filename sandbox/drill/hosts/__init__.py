"""The drill on two hosts: the one with the primary Postgres is cut off, and the other's standby is promoted."""
