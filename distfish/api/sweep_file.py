"""``distfish.read_sweep_file``: the arguments of a sweep in a TOML file."""

import tomllib
from typing import Any

from distfish.analyses.fishing.options import FishOptions
from distfish.core.errors import InputError
from distfish.options.inputs import Location
from distfish.system.files import open_text, translate_errors


def read_sweep_file(uri: Location) -> dict[str, Any]:
    """Read the arguments of `sweep` from a TOML file.

    Parameters
    ----------
    uri : str or path-like
        Path or URI of the file. Its keys are ``matrix``, ``bait``, ``out`` and any option of
        `sweep`, written with underscores or dashes.

    Returns
    -------
    dict
        The validated keyword arguments, for ``distfish.sweep(**arguments)``.

    Raises
    ------
    InputError
        If the file is not valid TOML, or an option is unknown or invalid.

    See Also
    --------
    sweep : Run the sweep.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sweep.toml")
    ...     _ = path.write_text("min-samples = 30")
    ...     read_sweep_file(path)
    {'min_samples': 30}
    """
    with translate_errors(uri), open_text(uri) as file:
        try:
            document = tomllib.loads(file.read())
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML: {error}") from None
        arguments: dict[str, Any] = {}
        for key, value in document.items():
            name = key.replace("-", "_")
            if arguments.setdefault(name, value) != value:
                raise InputError(
                    f"{name} is spelled both with dashes and with underscores, with the values "
                    f"{arguments[name]!r} and {value!r}. Keep one."
                )
        options = {name: value for name, value in arguments.items() if name != "matrix"}
        FishOptions.parse({"bait": None} | options)  # The caller may supply the bait.
    return arguments
