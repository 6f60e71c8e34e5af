"""YAML and TOML front matter."""

import re
from functools import cache
from typing import Any

from docembed.errors import DocembedError
from docembed.io.document import MAX_NESTING, to_json_value

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_MAX_LENGTH = 100_000
# JSON's scalars. YAML 1.1 would also convert `no`, `007` and `12:30`, and fail on an invalid date.
_SCALAR_PATTERNS = {
    "null": r"~|null|",
    "bool": r"[Tt]rue|[Ff]alse",
    "int": r"-?(?:0|[1-9][0-9]{0,17})",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+",
}


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the metadata, and `text` with empty lines instead of it, so that line numbers stay valid."""
    if not (match := _FRONT_MATTER.match(text, 0, _MAX_LENGTH)):
        return {}, text
    metadata = (_parse_yaml if match[1] == "---" else _parse_toml)(match[2] or "")
    if not isinstance(metadata, dict):  # prose between two horizontal rules
        return {}, text
    return to_json_value(metadata), "\n" * match[0].count("\n") + text[match.end() :]


def _parse_toml(source: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(source)
    except (ValueError, RecursionError) as error:
        raise DocembedError(f"it is not valid TOML ({error})") from None


def _parse_yaml(source: str) -> Any:
    import yaml

    try:
        depth = 0
        # Aliases can expand exponentially, and the C loader recurses without a limit.
        for event in yaml.parse(source, _get_loader()):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING or isinstance(event, yaml.AliasEvent):
                raise DocembedError(f"it has an alias, or exceeds the limit of {MAX_NESTING} levels")
        return yaml.load(source, _get_loader())
    except DocembedError:
        raise
    except (
        yaml.YAMLError,
        ValueError,
        LookupError,
        AttributeError,
    ) as error:  # the last three: explicit tags
        raise DocembedError(f"it is not valid YAML ({getattr(error, 'problem', error)})") from None


@cache
def _get_loader() -> Any:
    import yaml

    class Loader(yaml.CSafeLoader):
        yaml_implicit_resolvers = {}  # noqa: RUF012

    for name, pattern in _SCALAR_PATTERNS.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{name}", re.compile(rf"(?:{pattern})\Z"), None)
    return Loader
