"""The --mqtt output."""

from collections.abc import Iterator

from edgeruntime.sinks.base import Sink
from edgeruntime.sinks.mqtt.settings import MqttSettings
from edgeruntime.sinks.run import Run


class MqttOutput(MqttSettings):
    def open(self, run: Run) -> Iterator[Sink]:
        from edgeruntime.sinks.mqtt.sink import Mqtt

        yield Mqtt(self, run)
