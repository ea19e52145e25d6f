"""The market model's one error."""


class ModelError(Exception):
    """A scenario or a recording is refused. The message names the file and the cause."""
