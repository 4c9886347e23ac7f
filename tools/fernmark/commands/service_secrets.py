"""What `install-service` keeps out of the unit, and noticing when sudo has removed it on the way."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from edgeruntime import FernmarkError
from edgeruntime.daemon import settings
from edgeruntime.daemon.command import log
from edgeruntime.daemon.settings import URL_VARIABLES
from edgeruntime.secrets import without_secrets
from edgeruntime.sinks.http.output import TOKEN_VARIABLE
from edgeruntime.sinks.mqtt.broker import parse_broker
from edgeruntime.sinks.mqtt.settings import PASSWORD_VARIABLE
from edgeruntime.sources.opening import names_a_file

VARIABLES = (*URL_VARIABLES.values(), *settings.SECRET_VARIABLES.values())


def may_hold_a_secret(key: str, value: str) -> bool:
    """For a setting in URL_VARIABLES. Cameras also put keys in the path, so only a bare host is plainly harmless."""
    if key == "mqtt":
        return "@" in value
    if "://" in value:
        return not re.fullmatch(r"\w+://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?/?", value)
    if names_a_file(value) and not os.path.exists(value) and ("@" in value or without_secrets(value) != value):
        raise FernmarkError("the source is no file, and a stream's address must begin with its scheme, such as rtsp://")
    return False


def sudo_command(variables: Iterable[str]) -> str:
    kept = ",".join(variables)
    return f"sudo {f'--preserve-env={kept} ' if kept else ''}{sys.argv[0]} install-service ..."


def check_nothing_was_dropped(chosen: settings.Settings, flags: Iterable[str]) -> None:
    """Raise if the service would lack a variable that was exported for it. `flags` are the settings given as flags."""
    given = vars(chosen)
    broker = parse_broker(given["mqtt"]) if "mqtt" in given else None
    lacks_password = bool(broker and broker.user and broker.password is None and "mqtt_password_file" not in given)
    exported = _exported_to_sudo()
    wanted = {variable: key not in flags for key, variable in URL_VARIABLES.items()}
    wanted[PASSWORD_VARIABLE] = lacks_password
    wanted[TOKEN_VARIABLE] = "http" in given and "http_token_file" not in given
    if dropped := [name for name in exported if wanted.get(name) and not os.environ.get(name)]:
        raise FernmarkError(f"sudo has removed {', '.join(dropped)}: run {sudo_command(exported)}")
    if lacks_password and not os.environ.get(PASSWORD_VARIABLE):
        if "SUDO_USER" in os.environ:
            raise FernmarkError(
                f"the MQTT user has no password, and sudo removes {PASSWORD_VARIABLE}: "
                f"run {sudo_command([PASSWORD_VARIABLE])}, use --mqtt-password-file, "
                "or write USER:@HOST if there is none"
            )
        log.warning("the service will log in to MQTT without a password: %s is not set", PASSWORD_VARIABLE)


def _exported_to_sudo() -> list[str]:
    """Which of our variables the sudo that started us was given. Only the names: what passes is sudo's decision."""
    parent = Path(f"/proc/{os.getppid()}")
    with contextlib.suppress(OSError):
        if (parent / "comm").read_bytes().strip() == b"sudo":
            environment = b"\0" + (parent / "environ").read_bytes()
            return [name for name in VARIABLES if re.search(b"\0%s=[^\0]" % name.encode(), environment)]
    return []
