"""Why a request about a project is refused."""

from roughcount.errors import RoughcountError


class Missing(RoughcountError):
    """What was asked for is not there, or no longer."""


class Outdated(RoughcountError):
    """The change was made to something that has changed since, such as in another tab."""


class Busy(RoughcountError):
    """The request would end or disturb work that is under way."""
