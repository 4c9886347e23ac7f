import argparse
import json

import pytest

from edgeruntime.daemon import loop, settings
from edgeruntime.sources.base import Frame, Recording


def test_the_field_of_view_is_the_users_else_the_cameras_else_the_default(hopper, monkeypatch, capfd):
    def distance(cameras, **flags):
        frames = (Frame(hopper, 0.0, None, cameras) for _ in range(1))
        monkeypatch.setattr(loop, "open_source", lambda *_: Recording(frames))
        loop.Daemon(settings.from_arguments(argparse.Namespace(source="x", backend="numpy", **flags))).run()
        return json.loads(capfd.readouterr().out)["faces"][0]["pose"]["z"]

    assert distance(90) == distance(None, fov=90) == pytest.approx(0.6 * distance(None), rel=0.05)
    assert distance(90, fov=62) == distance(None)
