"""The entry point of `python -m kite`."""

from kite.cli import main

main()
