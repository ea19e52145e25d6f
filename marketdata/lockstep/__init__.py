"""Keeps a sandbox's broker in step with the simulated exchange. Without KITE_LOCKSTEP_DIR it does nothing.

The exchange listens on one socket for each role. It sends a `Step`, and the process answers with its `Progress` once it
has done everything up to that step. While the exchange holds its clock, no process acts on a timer of its own, so the
same steps give the same orders however slow the machine is.
"""
