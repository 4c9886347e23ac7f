"""Keeping passwords out of messages."""

import re

_USER = re.compile(r"(?<=://).*@|^[^/@:]*:.*@")  # to the last @: people do not escape their passwords
_QUERY = re.compile(r"(?<=[?;&]).*|((?:pass(?:word|wd)?|pwd|token|key|secret|auth)=).*", re.I)
_ADDRESS = re.compile(r"(?:\w+://|[^\s:='\"/]+:\S*@)\S*[^\s:;,'\"]")  # with a scheme, or with a login


def without_secrets(address: str) -> str:
    """An address without its user, password and query, wherever cameras like to put them."""
    if re.search(r"\?\w+=.*@", address):  # that @ may end a password before the host, or lie in one after it
        return re.sub(r"^(\w+://)?.*", r"\1***", address, count=1, flags=re.S)
    return _QUERY.sub(r"\1***", _USER.sub("***@", address, count=1), count=1)


def scrubbed(message: str) -> str:
    """A message with the same done to every address in it."""
    return _ADDRESS.sub(lambda match: without_secrets(match[0]), message)
