"""Notes and failure reasons as data. Their wording is in ``diagnostics.toml``."""

import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from importlib import resources
from string import Formatter
from typing import Any, NamedTuple, Self


class Severity(StrEnum):
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


class Template(NamedTuple):
    """An entry of ``diagnostics.toml``, which describes the fields."""

    text: str
    public: str | None = None
    advice: str = ""
    inline: bool = False
    severity: str = Severity.INFO


_CATALOGUE = resources.files(__package__).joinpath("diagnostics.toml").read_text("utf-8")
TEMPLATES = {code: Template(**entry) for code, entry in tomllib.loads(_CATALOGUE).items()}


@dataclass(frozen=True)
class Diagnostic:
    """One note or failure reason. Code tests its ``code`` and ``parameters``, never its text.

    >>> note = make_diagnostic("empty_samples", count=2, names="'S1', 'S2'")
    >>> note.render()
    "Left out 2 samples without values: 'S1', 'S2'."
    >>> note.redact().render()
    'Left out 2 samples without values.'
    """

    code: str
    severity: Severity
    parameters: Mapping[str, Any]
    """Strings and Python numbers, as JSON stores them."""
    is_redacted: bool = False

    @property
    def statement(self) -> str:
        """The formatted text without its advice; if redacted, without sample or donor ids."""
        template = TEMPLATES[self.code]
        if self.is_redacted and template.public is not None:
            return template.public.format_map(self.parameters)
        return template.text.format_map(self.parameters)

    @property
    def advice(self) -> str:
        """The text that tells the user what to do, or "" if there is none.

        If the template is ``inline``, it continues the statement, so "statement; advice" is
        returned.
        """
        template = TEMPLATES[self.code]
        advice = template.advice.format_map(self.parameters)
        return f"{self.statement.removesuffix('.')}; {advice}" if template.inline else advice

    def render(self) -> str:
        """Return the statement and the advice."""
        if TEMPLATES[self.code].inline:
            return self.advice
        return f"{self.statement} {self.advice}".strip()

    def redact(self) -> Self:
        """Return a copy that is safe to share, without parameters that name samples or donors."""
        template = TEMPLATES[self.code]
        parameters = self.parameters
        if template.public is not None:
            fields = Formatter().parse(template.public + template.advice)
            parameters = {name: parameters[name] for _, name, _, _ in fields if name}
        return replace(self, parameters=parameters, is_redacted=True)


def make_diagnostic(code: str, **parameters: str | float) -> Diagnostic:
    """Return the diagnostic ``code`` of ``diagnostics.toml``; ``parameters`` fill in its text."""
    return Diagnostic(code, Severity(TEMPLATES[code].severity), parameters)


def render_diagnostics(diagnostics: Iterable[Diagnostic]) -> str:
    """Return the text of all ``diagnostics`` as one paragraph."""
    return " ".join(filter(None, (diagnostic.render() for diagnostic in diagnostics)))


def serialize_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
    """Return ``diagnostics`` as JSON objects, with all parameters that they have."""
    return [{"code": d.code, "severity": d.severity, **d.parameters} for d in diagnostics]


def deserialize_diagnostics(objects: Iterable[Mapping[str, Any]]) -> list[Diagnostic]:
    """Return the diagnostics in JSON ``objects``, each with code, severity and parameters."""
    diagnostics = []
    for parameters in map(dict, objects):
        code, severity = parameters.pop("code"), Severity(parameters.pop("severity"))
        diagnostics.append(Diagnostic(code, severity, parameters))
    return diagnostics


def build_text_columns(column: str, diagnostics: Sequence[Diagnostic]) -> dict[str, str]:
    """Return two cells of a table row that hold ``diagnostics``, without sample or donor ids.

    The key ``column`` has them as one paragraph, and ``{column}_json`` as JSON ("" if none).
    """
    public = [diagnostic.redact() for diagnostic in diagnostics]
    encoded = json.dumps(serialize_diagnostics(public)) if public else ""
    return {column: render_diagnostics(public), f"{column}_json": encoded}


def read_diagnostics(row: Any, column: str) -> list[Diagnostic]:
    """Return the diagnostics stored in ``column`` of a ``row`` of the result table ``tissues``.

    ``column`` is "notes" or "reason", and they are decoded from ``{column}_json``. If that is
    empty, any text in ``column`` becomes one diagnostic without separate advice.
    """
    text, encoded = getattr(row, column), getattr(row, f"{column}_json")
    if not encoded:
        return [make_diagnostic("message", text=text, advice="")] if text else []
    return [diagnostic.redact() for diagnostic in deserialize_diagnostics(json.loads(encoded))]
