"""The subjects that a peer may name. On any other, it could use our permissions to reach whoever listens there."""

import re

MAX_SUBJECT = 512

PLAIN = re.compile(r"[^\s.*>$][^\s.*>]*(\.[^\s.*>]+)*")
# The server's own replies, between accounts, start with _R_.
USUAL = re.compile(r"(_INBOX[^.]*|_R_)\.")
# With an inbox_prefix, only the random word that every client library adds marks an inbox.
PREFIXED = re.compile(r"\.[0-9A-Za-z]{22}(\.[\w-]+)?$", re.ASCII)
OURS = re.compile(r"\.(frames|batches|detections|events|datasets|snapshot|bodies|cluster|store)\.")
BODY = re.compile(r"[\w-]+(\.[\w-]+)*\.bodies\.[A-Z2-7]{26,}\.\d+", re.ASCII)


def is_inbox(subject: str) -> bool:
    """Whether a subject is one that a client makes up to get replies on."""
    if len(subject) > MAX_SUBJECT or not PLAIN.fullmatch(subject):
        return False
    if USUAL.match(subject):
        return not subject.startswith(("_INBOX.workers.", "_INBOX.readers."))
    return bool(PREFIXED.search(subject)) and not OURS.search(subject)


def may_fetch(subject: str) -> bool:
    return is_inbox(subject) or (len(subject) <= MAX_SUBJECT and bool(BODY.fullmatch(subject)))
