"""Assembles the HTML page from the compressed payloads, the script and the style sheet."""

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Iterable
from importlib import resources
from typing import Any

import jinja2

_FILES = resources.files(__package__)
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def render_page(payloads: Iterable[tuple[str, Any]]) -> str:
    """Return the HTML page that embeds `payloads`, which are pairs of a name and a JSON value.

    Each is compressed separately, so the browser decodes it only on demand. The summary and methods
    of the payload `run` are also written as plain HTML, for browsers without JavaScript.
    """
    encoded, run = {}, None
    for name, payload in payloads:
        text = json.dumps(payload, separators=(",", ":"), allow_nan=False)
        encoded[name] = _encode_base64(gzip.compress(text.encode(), compresslevel=5, mtime=0))
        run = payload if name == "run" else run
    jinja = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters["sha256"] = lambda code: _encode_base64(hashlib.sha256(code.encode()).digest())
    template, style = ((_FILES / name).read_text("utf-8") for name in ("page.html", "page.css"))
    script = _concat_modules("main.js", set())
    return jinja.from_string(template).render(run=run, packed=encoded, style=style, script=script)


def _concat_modules(module: str, visited: set[str]) -> str:
    """Return the JavaScript `module` after its dependencies, without imports and exports.

    An import would be a request, which the page may not make. Modules in `visited` are skipped,
    and the others are added to it.
    """
    if module in visited:
        return ""
    visited.add(module)
    source = (_FILES / "script" / module).read_text("utf-8")
    dependencies = "".join(_concat_modules(name, visited) for name in _IMPORT.findall(source))
    return dependencies + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
