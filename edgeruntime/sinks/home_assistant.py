"""Home Assistant's MQTT discovery. It stores every change of an entity, so the entities read the steady summary."""

import json
from typing import Any

import edgeruntime
from edgeruntime.inference.measures import Measures

_ANGLE = {"unit_of_measurement": "\u00b0", "state_class": "measurement", "icon": "mdi:head"}
_SHARE = {"state_class": "measurement", "suggested_display_precision": 1}


def discovery_messages(prefix: str, identity: str, name: str, base_topic: str, measures: Measures) -> dict[str, str]:
    """Retained payloads by topic. An entity that the model cannot supply gets an empty one, which removes it."""
    entities: dict[str, tuple[str, bool, dict[str, Any]]] = {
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
    }
    device = {
        "identifiers": [f"fernmark_{identity}"],
        "name": name,
        "model": "fernmark",
        "sw_version": edgeruntime.__version__,
    }
    messages = {}
    for key, (title, supplied, details) in entities.items():
        config = {
            "name": title,
            "unique_id": f"fernmark_{identity}_{key}",
            "state_topic": f"{base_topic}/steady",
            "value_template": f"{{{{ value_json.{key} }}}}",
            "availability_topic": f"{base_topic}/availability",
            "device": device,
        }
        component = "binary_sensor" if key == "present" else "sensor"
        messages[f"{prefix}/{component}/fernmark_{identity}/{key}/config"] = (
            json.dumps(config | details) if supplied else ""
        )
    return messages
