"""Runs a user's trading program, unedited, against a demo or through days of a private market."""


class RunError(Exception):
    """The program cannot be run. The message is one sentence for the person who asked."""
