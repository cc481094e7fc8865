"""The base class of the option models, which validates options and words their errors."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from distfish.core.errors import InputError

REPEATABLE = BeforeValidator(
    lambda value: tuple(value) if isinstance(value, list | tuple | set) else (value,)
)
"""Marks an option that takes several values. A single value becomes a tuple of one."""
Strings = Annotated[Sequence[str], REPEATABLE]


class Options(BaseModel):
    """A group of options. The model of a command inherits from each group that it accepts.

    A field's docstring is its description in ``--help`` and in the Python API. Cite other options
    as flags (``--min-samples=30``): the Python API rewrites them as keyword arguments.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Return a model of the validated ``values``. Raise ``InputError`` if one is invalid."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(cls._format_error(error)) from None

    def select_group[Group: Options](self, group: type[Group]) -> Group:
        """Return a new ``group`` model with this model's values for the fields of ``group``.

        ``group`` is one of this model's base classes. All its fields count as explicitly set.
        """
        return group.model_construct(**{name: getattr(self, name) for name in group.model_fields})

    def select_group_with_fields_set[Group: Options](self, group: type[Group]) -> Group:
        """Return a new ``group`` model with this model's values, and which were set explicitly.

        ``group`` is one of this model's base classes. Do not compare the results: equal values can
        differ in ``model_fields_set``.
        """
        explicit_fields = self.model_fields_set & group.model_fields.keys()
        return group.model_construct(explicit_fields, **dict(self.select_group(group)))

    @classmethod
    def _format_error(cls, error: ValidationError) -> str:
        """Return a message about the first invalid option in ``error``."""
        first_error = error.errors()[0]
        if not first_error["loc"]:
            return first_error["msg"].removeprefix("Value error, ")
        name = str(first_error["loc"][0])
        if first_error["type"] == "missing":
            return f"{format_flag(name)} is required."
        if first_error["type"] == "extra_forbidden":
            matches = difflib.get_close_matches(name, cls.model_fields, n=1)
            suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
            return f"Unknown option {name!r}.{suggestion}"
        expected = (
            detail["msg"].removeprefix("Input should be ").removeprefix("Value error, ")
            for detail in error.errors()
            if detail["loc"][:1] == (name,)
        )
        return (
            f"{format_flag(name)} must be {', or '.join(expected)}; got {first_error['input']!r}."
        )


def format_flag(name: str) -> str:
    """Return the command-line flag of the option ``name``, such as ``--min-samples``."""
    return "--" + name.replace("_", "-")
