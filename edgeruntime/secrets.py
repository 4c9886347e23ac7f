"""Keeping passwords and stream keys out of messages."""

import os
import re

_PARTS = re.compile(r"(.*?@)??((?:[\w.-]+|\[[\w:.%]+\])(?::[0-9]+)?)(/.*|\?\w+=.*)?", re.S)
# A scheme as people type it, with whatever stands before it: a quote, a flag, or the folder of a config file.
_SCHEME = re.compile(
    r"[^:@?]*?(?:\w[:;] ?//+|\b(?:rt[sm]ps?|https?|mqtts?|srt)[:;][/\\]*|\brt[sm]ps?/+)"
    r"|(?:[rh][a-z]{2,4}|srt|mqtts?)//+",
    re.I,
)
# Without a scheme: a login, a host before a path, or a parameter that is named like a secret.
_BARE_ADDRESS = re.compile(r":.*@|^\w[\w-]*[.:][\w.:-]+[/?]|\?\w+=|(?:pass|pwd|token|key|secret|auth)\w*=", re.I | re.S)
# A word without its punctuation or the flag before it. An address stays whole if its password has spaces.
_WORD = re.compile(r"(--[\w-]+=|)(\w+:?//[^\s/]*:[^\s/]*(?: [^\s/]+){1,3}@\S*|[^\s'\"(]\S*)(?<![:;,'\")])")


def split_address(address: str) -> tuple[str, str, str] | None:
    """What follows a scheme, as the login with its @, the host with its port, and the path with its query.

    The login ends at the first @ that a host follows, so a password may hold # and @ and, mostly, / and ?.
    """
    parts = _PARTS.fullmatch(address)
    return (parts[1] or "", parts[2], parts[3] or "") if parts else None


def without_secrets(address: str) -> str:
    """Only the scheme, host and port of an address, as cameras put secrets in all the rest. A file's name is kept."""
    scheme = _SCHEME.match(address)
    if not (scheme or _BARE_ADDRESS.search(address)) or os.path.exists(address):
        return address
    prefix = scheme[0] if scheme else ""
    parts = split_address(address.removeprefix(prefix))
    if not parts or "@" in parts[2]:  # then what looks like the host may be a part of the password
        return prefix + "***" * (address != prefix)
    login, host, path = parts
    return prefix + ("***@" if login else "") + host + ("/***" if path.strip("/") else path)


def path_without_secrets(path: str) -> str:
    """For an address that was given where a file belongs, and has lost a slash on the way. Other paths stay whole."""
    return without_secrets(path) if re.search(r"\w\w:/", path) else path


def scrubbed(message: str) -> str:
    """A message with the same done to every address in it."""
    return _WORD.sub(lambda word: word[1] + without_secrets(word[2]), message)
