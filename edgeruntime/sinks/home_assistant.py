"""Home Assistant's MQTT discovery. It stores every change of an entity, so the sensors read the steady summary."""

import json
from typing import Any

import edgeruntime
from edgeruntime.inference.measures import Measures

_ANGLE = {"unit_of_measurement": "\u00b0", "state_class": "measurement", "icon": "mdi:head"}
_SHARE = {"state_class": "measurement", "suggested_display_precision": 1}
_Entities = dict[str, tuple[str, bool, dict[str, Any]]]  # by key: the title, whether the model supplies it, and details


def discovery_messages(prefix: str, identity: str, name: str, base_topic: str, measures: Measures) -> dict[str, str]:
    """Retained payloads by topic. An entity that the model cannot supply gets an empty one, which removes it."""
    common = {
        "availability_topic": f"{base_topic}/availability",
        "device": {
            "identifiers": [f"fernmark_{identity}"],
            "name": name,
            "model": "fernmark",
            "sw_version": edgeruntime.__version__,
        },
    }
    messages = {}

    def add(component: str, key: str, title: str, supplied: bool, details: dict[str, Any]) -> None:
        config = {"name": title, "unique_id": f"fernmark_{identity}_{key}"} | common | details
        messages[f"{prefix}/{component}/fernmark_{identity}/{key}/config"] = json.dumps(config) if supplied else ""

    for key, (title, supplied, details) in _sensors(measures).items():
        reading = {"state_topic": f"{base_topic}/steady", "value_template": f"{{{{ value_json.{key} }}}}"}
        add("binary_sensor" if key == "present" else "sensor", key, title, supplied, reading | details)
    for key, (title, supplied, details) in _events(measures).items():
        add("event", key, title, supplied, {"state_topic": f"{base_topic}/event/{key}", "event_types": [key]} | details)
    return messages


def _sensors(measures: Measures) -> _Entities:
    return {
        "present": (
            "Presence",
            True,
            {"device_class": "occupancy", "value_template": "{{ 'ON' if value_json.present else 'OFF' }}"},
        ),
        "faces": ("Faces", True, {"state_class": "measurement", "icon": "mdi:account-multiple"}),
        "yaw": ("Yaw", measures.has_pose, _ANGLE),
        "pitch": ("Pitch", measures.has_pose, _ANGLE),
        "roll": ("Roll", measures.has_pose, _ANGLE),
        "z": (
            "Distance",
            measures.has_pose,
            {"unit_of_measurement": "cm", "device_class": "distance", "state_class": "measurement"},
        ),
        "left_eye_open": ("Left eye open", measures.eyes is not None, _SHARE | {"icon": "mdi:eye"}),
        "right_eye_open": ("Right eye open", measures.eyes is not None, _SHARE | {"icon": "mdi:eye"}),
        "mouth_open": ("Mouth open", measures.mouth is not None, _SHARE | {"icon": "mdi:emoticon"}),
        "closed_share": (
            "Closed share",
            measures.eyes is not None,
            _SHARE | {"icon": "mdi:sleep", "suggested_display_precision": 2},
        ),
    }


def _events(measures: Measures) -> _Entities:
    has_eyes = measures.eyes is not None
    return {
        "arrived": ("Face arrived", True, {"icon": "mdi:account-plus"}),
        "left": ("Face left", True, {"icon": "mdi:account-minus"}),
        # Each event is a row in the database, and a person blinks some 900 times an hour.
        "blink": ("Blink", has_eyes, {"icon": "mdi:eye", "enabled_by_default": False}),
        "wink": ("Wink", has_eyes, {"icon": "mdi:emoticon-wink"}),
        "eyes_closed": ("Eyes closed", has_eyes, {"icon": "mdi:eye-off"}),
        "eyes_opened": ("Eyes opened", has_eyes, {"icon": "mdi:eye"}),
        "yawn": ("Yawn", measures.mouth is not None, {"icon": "mdi:sleep"}),
    }
