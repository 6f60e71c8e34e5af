"""The read-only JSON API, and the static page that uses it."""

import json
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError

from docembed import schemas
from docembed.errors import DocembedError, UnknownKeyError, capture_warnings, warn
from docembed.index.api import Index
from docembed.index.search.filters import parse_conditions
from docembed.index.search.hits import Hit
from docembed.index.search.spelling import complete_query, find_surface_form
from docembed.io.document import escape_surrogates
from docembed.web.live_index import LiveIndex
from docembed.web.map_cache import MapCache
from docembed.web.security_middleware import SecurityMiddleware

LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "::1"})
_MAX_RESULTS, _MAX_QUERY_LENGTH, _MAX_CONDITIONS, _MAX_TEXT_LENGTH = 100, 2000, 20, 1_000_000
_MAX_REQUEST_BYTES = 4 << 20
_STATIC_DIRECTORY = Path(__file__).with_name("static")

ResultCount = Annotated[int, Query(ge=1, le=_MAX_RESULTS, description="How many results to return.")]
QueryText = Annotated[str, Query(max_length=_MAX_QUERY_LENGTH)]
Conditions = Annotated[
    list[str] | None, Query(max_length=_MAX_CONDITIONS, description="Such as `year>=2020`. May be repeated.")
]


def create_app(
    live_index: LiveIndex, token: str | None, allowed_hosts: frozenset[str] = LOOPBACK_HOSTS
) -> FastAPI:
    app = FastAPI(
        title="docembed",
        version=metadata.version("docembed"),
        docs_url=None,  # these two pages would load scripts from the network
        redoc_url=None,
        max_body_size=_MAX_REQUEST_BYTES,
        # Queries are private.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    assets = frozenset(f"/{path.name}" for path in _STATIC_DIRECTORY.iterdir() if path.suffix != ".html")
    app.add_middleware(SecurityMiddleware, allowed_hosts=allowed_hosts, token=token, public_paths=assets)
    for error_type in (DocembedError, RequestValidationError):
        app.add_exception_handler(error_type, _create_error_response)
    app.frontend("/", directory=_STATIC_DIRECTORY, fallback=None)
    map_cache = MapCache(live_index)

    def collect_results(find_hits: Callable[[Index], list[Hit]]) -> schemas.SearchResultsJson:
        def find_hits_with_notes(index: Index) -> schemas.SearchResultsJson:
            with capture_warnings() as notes:
                return schemas.serialize_search_results(find_hits(index), notes)

        return live_index.call(find_hits_with_notes)

    @app.get("/api/search")
    def search_documents(
        q: QueryText,
        k: ResultCount = 10,
        mode: Literal["hybrid", "vector", "keyword"] = "hybrid",
        where: Conditions = None,
        complete: Annotated[bool, Query(description="Complete an unknown last word, for typing.")] = False,
    ) -> schemas.SearchResultsJson:
        """The best documents for a query. Highlights count Unicode code points of the snippet."""
        conditions = parse_conditions(where or [])
        return collect_results(
            lambda index: index.search(_complete_last_word(index, q) if complete else q, k, mode, conditions)
        )

    @app.get("/api/document")
    def get_document(id: str) -> schemas.DocumentJson:
        """A stored document, up to its first million characters."""
        return schemas.serialize_document(live_index.call(lambda index: index.get(id)), _MAX_TEXT_LENGTH)

    @app.get("/api/similar")
    def find_similar(id: str, k: ResultCount = 10, where: Conditions = None) -> schemas.SearchResultsJson:
        """The documents nearest to a stored one, with the words that explain each match."""
        conditions = parse_conditions(where or [])
        return collect_results(lambda index: index.similar(id, k, conditions, explain=True))

    @app.post("/api/similar")
    def find_similar_to_text(
        text: Annotated[str, Body(embed=True)], k: ResultCount = 10, where: Conditions = None
    ) -> schemas.SearchResultsJson:
        """The documents nearest to a text, which is not stored."""
        text, conditions = escape_surrogates(text), parse_conditions(where or [])
        return collect_results(lambda index: index.similar_to_text(text, k, conditions, explain=True))

    @app.get("/api/words")
    def find_words(q: QueryText, k: ResultCount = 10) -> list[schemas.WordScoreJson]:
        """The words nearest to a word, or to a sum such as `king - man + woman`."""
        return live_index.call(lambda index: _find_nearest_words(index, q, k))

    @app.get("/api/info")
    def get_info() -> dict[str, Any]:
        """Sizes and the model's settings. `version` differs after any change to the index."""
        version = live_index.get_version()
        return live_index.call(_describe_index) | {"version": version}

    @app.get(
        "/api/map", responses={202: {"description": "Not ready: `progress` is from 0 to 1. Poll again."}}
    )
    def get_map() -> Response:
        """Each document's position, cluster and title. The first request starts the computation."""
        result = map_cache.poll_map()
        if isinstance(result, bytes):
            return Response(result, media_type="application/json")
        return _create_json_response({"progress": result}, 202)

    return app


def _complete_last_word(index: Index, query: str) -> str:
    with index.snapshot() as snapshot:
        completed_query = complete_query(snapshot, query)
    if completed_query != query:
        warn(f"Showing results for “{completed_query}”.")
    return completed_query


def _find_nearest_words(index: Index, expression: str, k: int) -> list[schemas.WordScoreJson]:
    stems = index.word_vectors().solve(expression, k)
    with index.snapshot() as snapshot:
        return [
            schemas.serialize_word_score(find_surface_form(snapshot, stem), score) for stem, score in stems
        ]


def _describe_index(index: Index) -> dict[str, Any]:
    with index.snapshot() as snapshot:
        has_word_vectors = snapshot.model is not None and len(snapshot.model.input_vectors) > 0
    description = {key: value for key, value in index.info().items() if key not in ("sources", "encoder")}
    return description | {"word_vectors": has_word_vectors}


def _create_error_response(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        messages = (
            f"{'.'.join(part for part in failure['loc'] if isinstance(part, str))}: {failure['msg']}."
            for failure in error.errors()
        )
        return _create_json_response({"detail": " ".join(messages)}, 422)
    return _create_json_response({"detail": str(error)}, 404 if isinstance(error, UnknownKeyError) else 400)


def _create_json_response(value: dict[str, Any], status: int) -> Response:
    """Unlike `JSONResponse`, this escapes lone surrogates."""
    return Response(json.dumps(value), status, media_type="application/json")
