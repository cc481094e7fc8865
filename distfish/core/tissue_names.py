"""Escaping of the tissue name ``all``, which is reserved for results over all tissues."""

from typing import Annotated

from pydantic import AfterValidator

_RESERVED_NAME = "all"
_SUFFIX = " (tissue)"


def escape_tissue_name(name: str) -> str:
    """Append a suffix to the reserved name, in any letter case, as some file systems ignore case.

    >>> [escape_tissue_name(name) for name in ("ALL", "ALL (tissue)", "liver")]
    ['ALL (tissue)', 'ALL (tissue)', 'liver']
    """
    return name + _SUFFIX if name.lower() == _RESERVED_NAME else name


def unescape_tissue_name(name: str) -> str:
    """Remove the suffix " (tissue)" that escapes the reserved name ``all``; keep other names."""
    original = name.removesuffix(_SUFFIX)
    return original if original.lower() == _RESERVED_NAME else name


TissueName = Annotated[str, AfterValidator(escape_tissue_name)]
"""The type of an option that names a tissue, escaped or not."""
