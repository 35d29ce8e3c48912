"""Rich output, by the methods that Jupyter asks objects for."""

import base64
import warnings
from typing import Any

import _cloche_native as native

_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}


def display(*objects: Any, raw: bool = False) -> None:
    """Show each object in its richest forms. With `raw`, each is a dict from MIME type to data."""
    for item in objects:
        _send(item if raw else {"text/plain": repr(item), **_rich_forms(item)})


def display_rich(value: object) -> None:
    """Shows the value of a cell, if it has more than a repr."""
    try:
        if forms := _rich_forms(value):
            _send({"text/plain": repr(value), **forms})
    except Exception as error:
        # The cell itself succeeded, and its value must not be lost.
        warnings.warn_explicit(
            f"the value cannot be displayed: {error!r}", UserWarning, "<cell>", 0
        )


def _rich_forms(value: object) -> dict[str, Any]:
    forms = dict(_ask(value, "_repr_mimebundle_", include=None, exclude=None) or {})
    for mime, method in _METHODS.items():
        if mime not in forms and (content := _ask(value, method)) is not None:
            forms[mime] = content
    return forms


def _ask(value: object, method: str, **options: None) -> Any:
    # Looking on the type passes over classes, and over objects that claim every attribute.
    if not hasattr(type(value), method):
        return None
    answer = getattr(value, method)(**options)
    has_metadata = isinstance(answer, tuple) and len(answer) == 2
    return answer[0] if has_metadata else answer


def _send(forms: dict[str, Any]) -> None:
    native.display({str(mime): _as_text_if_bytes(content) for mime, content in forms.items()})


def _as_text_if_bytes(content: object) -> object:
    return base64.b64encode(content).decode() if isinstance(content, bytes | bytearray) else content
