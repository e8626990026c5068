"""The errors that a user can cause. The command line prints them without a traceback."""


class SpeechmotorError(Exception):
    """Says what was found, where, and how to fix it."""

    exit_code = 1


class InputError(SpeechmotorError):
    """A file, or the data in a study, cannot be used as it is."""


class StoreError(SpeechmotorError):
    """A store or model file is missing, damaged or cannot be written."""


class UsageError(SpeechmotorError):
    """The options or arguments do not make sense."""

    exit_code = 2
