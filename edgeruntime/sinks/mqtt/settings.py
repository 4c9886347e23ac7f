"""The settings of --mqtt."""

from pathlib import Path
from typing import TYPE_CHECKING

from edgeruntime.errors import FernmarkError
from edgeruntime.setting import number, path, setting, switch, text
from edgeruntime.sinks.output import Output

if TYPE_CHECKING:
    from edgeruntime.sinks.mqtt.broker import Broker

PASSWORD_VARIABLE = "FERNMARK_MQTT_PASSWORD"


class MqttSettings(Output):
    is_networked = True
    mqtt: str = setting(
        None, text, "URL", "publish to mqtt[s]://[USER@]HOST[:PORT][/PREFIX]", url_variable="FERNMARK_MQTT"
    )
    mqtt_password_file: Path | None = setting(None, path, "FILE", "its password", secret_variable=PASSWORD_VARIABLE)
    mqtt_ca_file: Path | None = setting(None, path, "FILE", "certificates to trust, in place of the system's")
    mqtt_device: str | None = setting(None, text, "NAME", "this device's name (default: host name and a board mark)")
    mqtt_rate: float = setting(2, number(float, 0.001, 100), "N", "summaries a second")
    presence_hold: float = setting(120, number(float, 0, 86400), "SECONDS", "how long presence outlasts the last face")
    mqtt_frames: bool = setting(False, switch, "", "also publish every frame's JSON")
    mqtt_discovery: bool = setting(True, switch, "", "announce the sensors to Home Assistant")
    mqtt_discovery_prefix: str = setting("homeassistant", text, "TOPIC", "where Home Assistant listens")

    def broker(self) -> "Broker":
        from edgeruntime.sinks.mqtt.broker import parse_broker

        return parse_broker(self.mqtt, self.secret("mqtt_password_file"))

    def discovery_prefix(self) -> str:
        from edgeruntime.sinks.mqtt.broker import checked_topic

        return checked_topic(self.mqtt_discovery_prefix, "--mqtt-discovery-prefix") if self.mqtt_discovery else ""

    def check(self) -> None:
        self.discovery_prefix()
        if not self.broker().tls and self.mqtt_ca_file:
            raise FernmarkError("--mqtt-ca-file is for TLS: begin the address with mqtts://")
