import socket
import struct

import numpy as np
import pytest
from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_server import BlockingOSCUDPServer

from benchmarks.processes import free_port
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.opentrack import Opentrack
from tests.support.made_faces import made_face
from tests.support.processes import fernmark, results, y4m


def test_osc_and_opentrack_at_once(hopper):
    messages, dispatcher = [], Dispatcher()
    dispatcher.set_default_handler(lambda address, *values: messages.append((address, values)))
    with (
        BlockingOSCUDPServer(("127.0.0.1", 0), dispatcher) as server,
        socket.socket(type=socket.SOCK_DGRAM) as opentrack,
    ):
        opentrack.bind(("127.0.0.1", 0))
        opentrack.settimeout(5)
        server.timeout = 5
        outputs = (
            "--osc",
            f"localhost:{server.server_address[1]}",
            "--opentrack",
            f"127.0.0.1:{opentrack.getsockname()[1]}",
        )
        done = fernmark(
            "track",
            "--source=-",
            "--backend=numpy",
            *outputs,
            "--opentrack-invert",
            "Yaw, x",
            input=y4m([hopper, 0 * hopper]),
        )
        for _ in range(3):  # the face's points, its expressions, and its absence with its `left`
            server.handle_request()
        packet = opentrack.recv(99)
    face = results(done)[0]["faces"][0]
    yaw, pitch, roll, x, y, z = face["pose"].values()
    sight_right, sight_down = np.degrees(np.arctan2([x, y], z))
    expected = [-x, -y, z, yaw - sight_right, pitch + sight_down, roll]
    np.testing.assert_allclose(struct.unpack("<6d", packet), expected, atol=0.02)

    assert [messages[0], *messages[-2:]] == [("/found", (1,)), ("/found", (0,)), ("/event/left", (1, 0.0))]
    sent = dict(messages)
    np.testing.assert_allclose(sent["/raw"], np.delete(face["points"], [60, 64], axis=0).ravel(), atol=0.006)
    np.testing.assert_allclose(np.degrees(sent["/pose/orientation"]), [-pitch, -yaw, roll], atol=0.006)
    mouth_width = np.linalg.norm(np.subtract(face["points"][48], face["points"][54]))
    assert sent["/gesture/mouth/width"][0] * sent["/pose/scale"][0] == pytest.approx(mouth_width, rel=0.1)
    assert sum(address.startswith("/gesture/") for address in sent) == 8


def test_mirror_changes_nothing_for_opentrack(hopper, in_process, tmp_path):
    def sent(gray, *words):
        (tmp_path / "clip.y4m").write_bytes(y4m([gray]))
        port = opentrack.getsockname()[1]
        results(in_process("track", "--source=clip.y4m", "--backend=numpy", "--opentrack", port, *words))
        return np.array(struct.unpack("<6d", opentrack.recv(99)))

    off_centre = np.pad(hopper, ((0, 0), (300, 0)))
    with socket.socket(type=socket.SOCK_DGRAM) as opentrack:
        opentrack.bind(("127.0.0.1", 0))
        opentrack.settimeout(5)
        plain, mirrored, flipped = sent(off_centre), sent(off_centre, "--mirror"), sent(off_centre[:, ::-1])
    np.testing.assert_array_equal(mirrored, flipped * [-1, 1, 1, -1, 1, -1])
    assert plain[0] > 5
    assert mirrored[0] == pytest.approx(plain[0], abs=1)  # centimetres


def test_datagrams_that_nobody_takes_are_counted(numpy_model, hopper):
    sink, faces = Opentrack(f"127.0.0.1:{free_port()}"), numpy_model.detect(hopper)
    for index in range(20):
        sink.send(Report(index, index, 1, 1, faces))
    sink.close()
    assert sink.missed >= 18


def test_one_face_is_followed_steadily():
    small, large = (made_face(np.array([[0.0, 0], [size, size]]), id=size) for size in (50, 90))
    scenes = [
        (0, [small]),
        (0.1, [small, large]),
        (0.2, [large]),
        (0.3, [large, small]),
        (2, [large]),
        (2.1, [small, large]),
    ]
    one = OneFace()
    assert [one.choose(Report(0, time, 1, 1, faces)) for time, faces in scenes] == [
        small,
        small,
        None,
        small,
        large,
        large,
    ]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("9000", ("127.0.0.1", 9000)),
        ("pc.local", ("pc.local", 42)),
        ("udp://pc:7/", ("pc", 7)),
        ("[::1]:7", ("::1", 7)),
        (":7", ("127.0.0.1", 7)),
    ],
)
def test_addresses_as_people_type_them(written, expected):
    assert host_and_port(written, "--osc", 42) == expected
