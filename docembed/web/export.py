"""The map as one offline HTML file. It is made for sharing, so it contains only what was requested."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

from docembed.errors import SettingError
from docembed.index.api import Index
from docembed.io.document import find_field
from docembed.utils.progress import ProgressCallback
from docembed.web.map_data import MAX_TITLE_LENGTH, compute_map, read_text_prefixes, serialize_map
from docembed.web.redaction import find_identifying_fields, get_public_title

_TEXT_LENGTH = 2000


class ExportedMap(NamedTuple):
    html: str
    contents: list[str]  # a description of each kind of data in `html`
    omissions: list[str]  # a description of what was omitted because it discloses ids or paths


def export_map(
    index: Index,
    color_fields: Sequence[str],
    with_text: bool,
    with_ids: bool,
    report_progress: ProgressCallback,
) -> ExportedMap:
    document_map = compute_map(index, report_progress)
    map_json, headers = serialize_map(document_map), document_map.headers
    legends = dict(map_json["fields"])
    requested_fields = [_resolve_field(list(legends), field) for field in color_fields]
    other_fields = [field for field in legends if with_text and field not in requested_fields]
    omitted_fields = [] if with_ids else find_identifying_fields(headers, other_fields)
    fields = [
        field for field in dict.fromkeys(requested_fields + other_fields) if field not in omitted_fields
    ]
    titles = [header.title or header.id if with_ids else get_public_title(header) for header in headers]
    texts = None
    if with_text:  # a message without a body has its title, which may be a file name, as its text
        prefixes = read_text_prefixes(index, map_json["ids"], _TEXT_LENGTH)
        texts = [
            "" if not title and text == header.title else text
            for header, title, text in zip(headers, titles, prefixes, strict=True)
        ]
    # Each key is listed, so that a key added to the server's map is not shared by accident.
    shared_json = {
        "ids": map_json["ids"] if with_ids else None,
        "titles": [(title or f"Document {row + 1}")[:MAX_TITLE_LENGTH] for row, title in enumerate(titles)],
        "texts": texts,
        "points": map_json["points"],
        "clusters": map_json["clusters"],
        "centres": map_json["centres"],
        "fields": [(field, legends[field]) for field in fields],
        "unplaced": map_json["unplaced"],
        "colour": requested_fields[:1],
    }
    untitled_count = titles.count(None)
    contents = {
        f"the positions of {len(headers):,} documents": True,
        "the words that label their clusters": True,
        f"{len(titles) - untitled_count:,} titles": untitled_count < len(titles),
        "their ids, which may be paths": with_ids,
        f"the first {_TEXT_LENGTH:,} characters of each text": with_text,
        f"the values of {', '.join(map(repr, fields))}": bool(fields),
    }
    omissions = {
        f"the names of {untitled_count:,} documents, which are numbered instead": bool(untitled_count),
        f"the values of {', '.join(map(repr, omitted_fields))}": bool(omitted_fields),
    }
    return ExportedMap(_render_page(shared_json), _select_true_keys(contents), _select_true_keys(omissions))


def _select_true_keys(conditions: dict[str, bool]) -> list[str]:
    return [key for key, condition in conditions.items() if condition]


def _resolve_field(available_fields: list[str], requested_field: str) -> str:
    if (field := find_field(available_fields, requested_field)) is None:
        raise SettingError(
            f"The map cannot be coloured by {requested_field!r}. "
            f"The fields that can: {', '.join(available_fields) or 'none'}."
        )
    return field


def _render_page(map_json: dict[str, Any]) -> str:
    template, style, *scripts = (
        (resources.files(__package__) / "static" / name).read_text("utf-8")
        for name in ("shared.html", "style.css", "dom.js", "map.js", "shared.js")
    )
    script = "\n".join(scripts)
    style_hash, script_hash = _compute_csp_hash(style), _compute_csp_hash(script)
    policy = f"default-src 'none'; style-src '{style_hash}'; script-src '{script_hash}'; img-src data:"
    # With "<" escaped, no text can close the script element that contains it.
    data = json.dumps(map_json, separators=(",", ":")).replace("<", "\\u003c")
    return template.format(policy=policy, style=style, script=script, data=data)


def _compute_csp_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
