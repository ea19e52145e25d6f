"""A whole broker and its exchange on one machine, in one folder."""


class DemoError(Exception):
    """The demo cannot start. The message is one sentence for the person who ran it."""
