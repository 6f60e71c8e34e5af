"""Detection of secrets, by file name and by content. It applies to documents, so it covers every format."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from docembed.io.document import Document
from docembed.io.report import ReadReport, SkipError, SkipReason
from docembed.io.suffixes import strip_compression_suffix

# Prose and source code about secrets, such as secrets.md or credentials.py, must not match.
# Nor must a table such as "trade secrets.csv", so the word "secret" needs a configuration suffix.
_SECRET_FILE_NAME = re.compile(
    r"""(?:
        (?:.*\.)?env(?:\.(?:local|dev|development|test|staging|prod|production))?
      | .*\.(?:tfstate|tfvars|tfvars\.json|kubeconfig|keytab|ovpn|kdbx|1pif|p12|pfx|jks|keystore)
      | (?:.*[-_.\ ])?(?:credentials?|creds|passwords?|api[-_]?keys?|access[-_]?keys|(?P<secret>secrets?))
        (?:[-_.\ ](?:.*[-_.\ ])?(?:\(?\d+\)?|local|dev|test|staging|prod|production|export|backup))?
        \.(?:json|ya?ml|toml|ini|cfg|conf|properties|xml|(?(secret)(?!)|(?:csv|tsv|xlsx?|ods)))
      | (?:credentials?|creds|secrets|passwords?|api[-_]?keys?)(?:\.txt)?
      | (?:client_secret|bitwarden_export).*\.(?:json|csv)
      | token\.json | kubeconfig | _?netrc | pgpass(?:\.conf)? | htpasswd | wp-config\.php
    )""",
    re.VERBOSE | re.DOTALL,
)
# What editors, file managers and browsers add to a copy's name, before its suffix or after it.
_COPY_MARKER = re.compile(
    r"(?: - copy| copy(?: \d+)?| ?\(\d+\))(?=[. ]|$)|(?:~|\.(?:bak|backup|old|orig|save|\d+))+$"
)
_MAX_KEY_HEADER_LENGTH = 400
# Each pattern runs only on text that contains its marker, since a substring search is much faster.
_CONTENT_PATTERNS = [
    (marker, re.compile(pattern, re.DOTALL), reason)
    for marker, pattern, reason in [
        (
            "KEY",
            r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,9}-{4,5}(?:(?!---).){0,300}?"
            r"(?:[A-Za-z0-9+/]{32}|(?:[\r\n]|\\n)[> ]*[A-Za-z0-9+/]{16}|Proc-Type)",
            SkipReason.PRIVATE_KEY,
        ),
        (
            "LS0tLS1CRUdJTi",  # "-----BEGIN" in base64, as in Kubernetes; then "PRIVATE KEY" at each offset
            r"LS0tLS1CRUdJTi\w{0,28}?(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW)[A-Za-z0-9+/]{32}",
            SkipReason.PRIVATE_KEY,
        ),
        ("KEY-1", r"AGE-SECRET-KEY-1[A-Z0-9]{20}", SkipReason.PRIVATE_KEY),
        ("PuTTY", r"PuTTY-User-Key-File-\d", SkipReason.PRIVATE_KEY),
        (
            "_",
            r"_(?:(?<=\bgh[opsur]_)[A-Za-z0-9]{36}|(?<=\bgithub_)pat_\w{80}|(?<=\b[sr]k_)live_[A-Za-z0-9]{24}"
            r"|(?i:secret_access_key)\W{1,8}(?![\w+/]*EXAMPLE)[A-Za-z0-9+/]{40})(?<!(?i:x){8})",
            SkipReason.CREDENTIALS,
        ),
    ]
]
_PASSWORD_FIELD = re.compile(r"(?:login[ _])?(?:password|passwd|passphrase)", re.IGNORECASE)


def is_secret_file_name(name: str) -> bool:
    return bool(_SECRET_FILE_NAME.fullmatch(_COPY_MARKER.sub("", strip_compression_suffix(name))))


def filter_secrets(
    documents: Iterable[Document], file_id: str, in_directory: bool, report: ReadReport
) -> Iterator[Document]:
    """Drop the documents that contain a secret. A file that was named as a source only gets a note."""
    previous_tail, has_note = "", False
    for document in documents:
        reason = _find_secret(document.text)
        if document.metadata:
            if in_directory and _has_password(
                document.metadata
            ):  # an export of a browser or a password manager
                raise SkipError(SkipReason.CREDENTIALS)
            reason = reason or _find_secret(repr(document.metadata))
        # With one document per line, a key's header and its body are in consecutive documents.
        text = f"{previous_tail}\n{document.text}" if previous_tail else document.text
        spanning_reason = _find_secret(text) if previous_tail and not reason else None
        tail = text[-_MAX_KEY_HEADER_LENGTH:]
        previous_tail = tail if not reason and "KEY" in tail else ""
        if not (reason := reason or spanning_reason):
            yield document
        elif not in_directory:
            if not has_note:
                report.notes.append(f"{file_id} contains a secret ({reason}). It was read, as it was named.")
            has_note = True
            yield document
        elif spanning_reason or document.id == file_id or _is_putty_header(document.text):
            raise SkipError(reason)
        else:
            report.skipped[reason] += 1
            report.notes.append(
                f"{document.id} was skipped ({reason}). To read it, name its file as a source."
            )


def _is_putty_header(text: str) -> bool:
    """A PuTTY key is recognized by its first line alone, and its secret lines are in later documents."""
    return text.startswith("PuTTY-User-Key-File-") and "\n" not in text


def _find_secret(text: str) -> SkipReason | None:
    for marker, pattern, reason in _CONTENT_PATTERNS:
        if marker in text and pattern.search(text):
            return reason
    return None


def _has_password(value: dict[str, Any] | list[Any]) -> bool:
    """Whether a password field is filled, at any depth. A mapping, as in a JSON schema, is no password."""
    if isinstance(value, dict):
        fields = map(value.get, _list_password_fields(tuple(value)))
        if any(field and not isinstance(field, dict) for field in fields):
            return True
    children = value.values() if isinstance(value, dict) else value
    return any(_has_password(child) for child in children if isinstance(child, (dict, list)))


@lru_cache(64)
def _list_password_fields(names: tuple[str, ...]) -> list[str]:
    return list(filter(_PASSWORD_FIELD.fullmatch, names))
