"""Why a video or camera gives no picture."""

from pathlib import Path

from roughcount.errors import InputError
from roughcount.inputs.cameras.addresses import redacted


class Unreadable(InputError):
    """Keeps the `reason` apart from the name."""

    def __init__(self, source: Path | str, reason: str) -> None:
        super().__init__(f"{redacted(source) if isinstance(source, str) else source}: {reason}")
        self.reason = reason


class Misconfigured(Unreadable):
    """It needs a person. Trying again soon would not help, and wrong logins lock a camera."""


def login_refused(address: str, status: str) -> Misconfigured:
    return Misconfigured(address, f"the login was refused ({status}); check the user and password")
