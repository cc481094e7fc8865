"""The errors that a user can correct. The command line prints them without a traceback."""

import re

from distfish.core.diagnostics import Diagnostic, Severity

_FLAG = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?:=(\d+\.\d+|[\w-]+))?(?![\w/]|\.\w)")


def convert_flags_to_keywords(text: str) -> str:
    """Return ``text`` with command-line flags rewritten as keyword arguments.

    >>> convert_flags_to_keywords("Lower --min-samples, or try --units=log or --cutoff=0.9.")
    "Lower `min_samples`, or try `units='log'` or `cutoff=0.9`."
    """

    def format_argument(flag: re.Match[str]) -> str:
        """Return the matched ``--some-flag=value`` as a Python keyword argument in backticks."""
        name, value = flag[1].replace("-", "_"), flag[2]
        if value is None:
            return f"`{name}`"
        is_number = value.replace(".", "").isdecimal()
        return f"`{name}={value if is_number else repr(value)}`"

    return _FLAG.sub(format_argument, text)


class DistfishError(Exception):
    """The base class of errors that the user can correct. The message says how.

    An error that can become a pair's ``reason`` gives the sentences that cite flags as ``advice``.
    """

    def __init__(self, statement: str = "", advice: str = "") -> None:
        """Join ``statement`` (what is wrong) and ``advice`` (how to fix it) into the message.

        The attribute ``diagnostic`` keeps the two separate, so that a run can store them.
        """
        super().__init__(f"{statement} {advice}" if advice else statement)
        parameters = {"text": statement, "advice": advice}
        self.diagnostic = Diagnostic("message", Severity.ERROR, parameters)

    @property
    def message(self) -> str:
        """The message as the command line prints it, with options written as flags."""
        return super().__str__()

    def __str__(self) -> str:
        """Return the message for Python callers, with flags rewritten as keyword arguments."""
        return convert_flags_to_keywords(self.message)


class InputError(DistfishError, ValueError):
    """A file, object, bait or option that cannot be used as given."""


class StoreError(DistfishError):
    """A result directory that cannot be read, written or resumed."""


class ResourceError(DistfishError):
    """A job that the machine or cluster has too few resources for."""
