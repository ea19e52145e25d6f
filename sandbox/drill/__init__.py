"""The open-bell drill: puts real processes under load, injects crashes, freezes and exchange faults, then audits.

The audit uses the clients' replies and the exchange's journal, never the broker's own tables alone.
"""
