"""The two ways in which a measurement ends early."""


class BenchError(Exception):
    """An error whose message is complete without a traceback."""


class Unavailable(Exception):
    """This machine cannot make the measurement. It is skipped, with a note."""
