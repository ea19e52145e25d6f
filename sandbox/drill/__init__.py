"""The open-bell drill: real processes under load, killed, frozen and lied to, and then an audit.

It counts from the clients' replies and the exchange's journal, never from the broker's own tables alone.
"""
