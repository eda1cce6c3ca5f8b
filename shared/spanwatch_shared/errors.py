"""Errors whose text is written for the user."""


class SpanwatchError(Exception):
    """Something that the user can mend. Commands print it without a traceback."""


class UnreadableError(SpanwatchError):
    """A file or a message holds no picture that can be read. The text is the cause."""
