"""Errors whose message is written for the user, and is shown without a traceback."""


class RoughcountError(Exception):
    """Something that the user can put right. The message names the cause."""


class InputError(RoughcountError):
    """A photo, video, table, zones file or benchmark folder cannot be read."""


class ScaleError(InputError):
    """The model was taught on another size, and only its user knows how the two relate."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".strip())
        self.cause = cause


class ModelError(RoughcountError):
    """A model folder is missing, damaged or from a newer release."""


class TrainingError(RoughcountError):
    """Training cannot start or did not produce a usable model."""


class Undelivered(RoughcountError):
    """An event did not reach a webhook or broker, and should be sent again."""


class Refused(Undelivered):
    """The receiver was reached and did not take this event. It may take others."""
