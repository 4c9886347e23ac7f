"""The preview page in a real browser, on phones and on a desktop. Set FERNMARK_SCREENSHOTS to a folder to see them."""

import contextlib
import json
import logging
import math
import os
import threading
import time
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import pytest
from selenium.webdriver.common.by import By

from benchmarks.processes import free_port
from edgeruntime.daemon.settings import read_config
from edgeruntime.sinks import run as run_module
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.http.sink import Http
from edgeruntime.sources.base import Frame, SourceLostError
from edgeruntime.sources.live import LiveSource
from tests.edgeruntime.test_http import browser, get, serving  # noqa: F401
from tests.support.made_faces import changed_face, made_face
from tests.support.outputs import live_run
from tests.support.processes import fernmark, is_listening, refusal, tracking, wait_until, without, y4m

SCREENS = [(320, 568), (568, 320), (390, 844), (844, 390), (1280, 800), (800, 1280)]
AWKWARD_TOKENS = ["abc#def#1", "abc&token=d", "100%41bc%", "a b+c\"<'>`%23#&=?/"]


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": min(width, height) < 500}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, port, rest=""):
        self.driver.get(f"http://localhost:{port}/{rest}")

    def text(self, selector="body"):
        return self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait_for(self, words, selector="body"):
        wait_until(lambda: words in self.text(selector))

    def assert_readable_on_every_screen(self, state, *selectors):
        """Each element lies whole in the window, uncovered, in letters of 14 px or more; nothing sticks out."""
        faults = """
            const faults = [], [width, height, selectors] = arguments;
            if (document.documentElement.scrollWidth > width || innerWidth !== width) faults.push("too wide");
            for (const selector of selectors) {
                const elements = document.querySelectorAll(selector);
                if (!elements.length) faults.push(`no ${selector}`);
                for (const element of elements) {
                    const box = element.getBoundingClientRect(), size = parseFloat(getComputedStyle(element).fontSize);
                    const inside = box.left >= 0 && box.top >= 0 && box.right <= width && box.bottom <= height;
                    const shows = y => element.contains(document.elementFromPoint(box.left + box.width / 2, y));
                    if (!inside || !shows(box.top + 2) || !shows(box.bottom - 2) || size < 14) faults.push(selector);
                }
            }
            return faults;
        """
        for width, height in SCREENS:
            self.resize(width, height)
            if folder := os.environ.get("FERNMARK_SCREENSHOTS"):
                self.driver.save_screenshot(f"{folder}/{state}-{width}x{height}.png")
            assert self.run(faults, width, height, selectors) == [], (width, height)


@pytest.fixture
def page(browser):  # noqa: F811
    page = Page(browser)
    page.resize(390, 844)
    yield page
    browser.get("about:blank")


@pytest.fixture(scope="module")
def face_at(numpy_model, hopper):
    """A function from an id and the top-left corner of its box to a face 60 px wide."""
    fitted = numpy_model.locate(hopper, (170, 155, 355, 330), starts=1)
    shape = (fitted.points - fitted.box[:2]) * 60 / (fitted.box[2] - fitted.box[0])

    def place(id, x, y, **readings):
        usual = {"pose": fitted.pose, "eyes_open": (0.9, 0.8), "mouth_open": 0.1}
        return made_face(shape + np.array([x, y]), 0.9, id, **usual | readings)

    return place


@pytest.fixture
def daemon(numpy_model, monkeypatch):
    """The HTTP output before a white wall, with the faces that a test shows. Time passes only when the test says."""
    clock = SimpleNamespace(**vars(time) | {"now": 0.0, "monotonic": lambda: clock.now})
    monkeypatch.setattr(run_module, "time", clock)
    run = live_run(numpy_model)
    daemon = SimpleNamespace(port=free_port(), clock=clock, run=run)

    def start(token=None):
        daemon.sink = stack.enter_context(contextlib.closing(Http(str(daemon.port), token, run)))

    def show(*faces, events=(), shape=(480, 640)):
        clock.now += 1 / 30
        run.note_arrival()
        run.note_result(len(faces), 0.002)
        wall = np.full(shape, 250, np.uint8)
        daemon.sink.send(Report(run.frames, clock.now, shape[1], shape[0], list(faces), gray=wall, events=events))

    with contextlib.ExitStack() as stack:
        daemon.start, daemon.show, daemon.stop = start, show, stack.close
        yield daemon


@pytest.mark.parametrize("shape", [(480, 640), (640, 360)])
def test_the_count_and_every_id_can_be_read_even_at_the_edges(page, daemon, face_at, shape):
    height, width = shape
    daemon.start()
    daemon.show(face_at(1, -20, -10), face_at(2, 150, 220), face_at(130, width - 25, height - 70), shape=shape)
    page.open(daemon.port)
    page.wait_for("3 faces", "#count")
    page.assert_readable_on_every_screen(f"faces{width}", "#state", "#count", "canvas", ".label")
    assert page.text("#labels").split() == ["1", "2", "130"]
    colours = (
        "const style = getComputedStyle(document.querySelector('.label')); return [style.color, style.backgroundColor]"
    )
    assert page.run(colours) == ["rgb(255, 255, 255)", "rgb(0, 0, 0)"]


def test_the_panel_is_not_left_blank_when_the_faces_that_one_has_scrolled_to_leave(page, daemon, face_at):
    daemon.start()
    daemon.show(*(face_at(id, 70 * id, 100) for id in range(1, 7)))
    page.open(daemon.port)
    page.wait_for("6 faces", "#count")
    page.run("document.querySelectorAll('section')[3].scrollIntoView()")
    daemon.show()
    wait_until(lambda: not page.text("#faces"))
    daemon.show(face_at(7, 100, 100))
    page.wait_for("Face 7")
    assert page.run("return document.querySelector('section h2').getBoundingClientRect().bottom < innerHeight")
    assert page.run("return document.querySelector('aside').scrollTop") == 0


def test_it_says_which_rotate_to_use(page, hopper, tmp_path):
    (tmp_path / "a.y4m").write_bytes(y4m([hopper[:400:2, ::2]] * 30))
    with serving("--source", tmp_path / "a.y4m", "--replay", "--rotate=90") as (port, _):
        page.open(port)
        page.wait_for("use --rotate 0 in place of --rotate 90", "#notes")
        page.assert_readable_on_every_screen("turned", "#state", "#notes li")


def test_it_says_that_the_broker_is_dead_and_is_not_green(page):
    with serving("--mqtt", f"127.0.0.1:{free_port()}") as (port, _):
        page.open(port)
        page.wait_for("is unreachable", "#notes")
        assert page.text("#state") == "Output fails"
        assert page.run("return getComputedStyle(document.querySelector('#state')).color") == "rgb(255, 210, 122)"
        page.assert_readable_on_every_screen("dead-broker", "#state", "#notes li", "canvas")


def test_without_any_camera_the_daemon_stays_up_to_say_so(page, tmp_path):
    env, port = without(tmp_path, "picamera2"), free_port()
    with (tmp_path / "sitecustomize.py").open("a") as start:
        start.write("from edgeruntime.sources import v4l2\nv4l2.list_v4l2_cameras = list\n")
    assert "no camera found" in refusal(fernmark("track", env=env))
    with tracking("--http", port, env=env):
        wait_until(lambda: is_listening(port))
        page.open(port)
        page.wait_for("no camera found", "#reason")
        page.assert_readable_on_every_screen("no-source", "#state", "#reason")


def test_dragging_gives_the_config_line_with_the_zones_that_it_shows(page, daemon, tmp_path):
    def grey_at(x, y):
        return page.run(f"return pen.getImageData({x} * canvas.width, {y} * canvas.height, 1, 1).data[0]")

    daemon.run.ignored = [(0, 0, 0.2, 0.2)]
    daemon.start()
    daemon.show()
    page.open(daemon.port)
    page.wait_for("Live")
    assert grey_at(0.1, 0.1) < 150 < grey_at(0.6, 0.6)
    box = page.run("return canvas.getBoundingClientRect().toJSON()")
    for kind, x, y in (("touchStart", 0.9, 0.5), ("touchMove", 0.7, 0.6), ("touchMove", 0.5, 0.75), ("touchEnd", 0, 0)):
        touches = [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}] * (kind != "touchEnd")
        page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    (tmp_path / "c.toml").write_text(wait_until(lambda: page.text("code")))
    assert read_config(tmp_path / "c.toml") == {"ignore": ((0, 0, 0.2, 0.2), (0.5, 0.5, 0.9, 0.75))}
    wait_until(lambda: grey_at(0.6, 0.6) < 150)
    page.assert_readable_on_every_screen("zones", "#state", "code")


def test_its_button_sets_the_neutral(page):
    with serving() as (port, _):
        page.open(port)
        page.wait_for("1 face")
        page.driver.find_element(By.TAG_NAME, "button").click()
        page.wait_for("Face 1 set neutral", "#events")


@pytest.mark.parametrize(("fault", "state"), [("stall", "No picture"), ("stop", "No connection")])
def test_it_claims_nothing_that_it_cannot_know(page, daemon, face_at, fault, state):
    daemon.start()
    for _ in range(2):
        daemon.show(face_at(1, 200, 200))
    page.open(daemon.port)
    page.wait_for("30.0", "#fps")
    if fault == "stall":
        daemon.clock.now += 4
    else:
        daemon.stop()
    page.wait_for(state, "#state")
    assert [claim for claim in ("30.0", "2.0", "No face", "1 face", "Yaw") if claim in page.text()] == []
    assert page.text("#labels") == ""
    page.assert_readable_on_every_screen(fault, "#state", "#reason")
    if fault == "stop":
        daemon.start()
    daemon.show(face_at(1, 200, 200))
    page.wait_for("1 face", "#count")
    assert (page.text("#state"), page.text("#reason")) == ("Live", "")


def test_it_gives_the_logs_reason_for_a_missing_camera(page):
    port = free_port()
    with tracking("--source", "/dev/video99", "--http", port) as process:
        logged = next(line for line in process.stderr if b"video99" in line).decode().removeprefix("fernmark: ").strip()
        wait_until(lambda: is_listening(port))
        page.open(port)
        page.wait_for(logged, "#reason")
        page.assert_readable_on_every_screen("no-camera", "#state", "#reason")


def test_the_reason_is_the_sources_alone_has_no_password_and_ends_with_the_fault(daemon, caplog):
    def frames():
        if not is_back.is_set():
            raise SourceLostError("rtsp://me:hunter2@camera/live: no such camera")
        yield Frame(np.zeros((2, 2), np.uint8), 0, 0)

    def reason():
        return json.loads(get(daemon.port, "/view")[1])["reason"]

    caplog.set_level(logging.INFO, "fernmark")
    is_back = threading.Event()
    with contextlib.closing(LiveSource(frames)) as daemon.run.source:
        wait_until(lambda: caplog.records)
        daemon.start()
        logging.getLogger("fernmark").warning("the broker is unreachable")
        assert (reason().endswith("no such camera; retrying"), "hunter2" in reason()) == (True, False)
        is_back.set()
        wait_until(lambda: reason() is None)


def test_a_screen_reader_hears_the_state_only_when_it_changes(page, daemon, face_at):
    daemon.start()
    daemon.show(face_at(1, 200, 200))
    page.open(daemon.port)
    page.wait_for("Yaw")
    page.run("""
        window.spoken = [];
        for (const region of document.querySelectorAll("[role=status], [role=alert], [role=log], [aria-live]"))
            new MutationObserver(() => spoken.push(region.textContent))
                .observe(region, { subtree: true, childList: true, characterData: true });
    """)
    for id in (2, 3, 4):
        daemon.show(face_at(id, 200, 200))
        page.wait_for(f"Face {id}")
    assert page.run("return spoken") == []
    daemon.clock.now += 4
    assert wait_until(lambda: page.run("return spoken"))[0] == "No picture"


def test_it_shows_events_from_between_its_pictures_and_the_new_readings(page, daemon, face_at):
    readings = {"eyes_open": (math.nan, 0.8), "closed_share": 0.12, "gaze": {"yaw": 14.0, "pitch": -3.0}}
    face = face_at(1, 200, 200, **readings, expressions={"jawOpen": 0.1, "mouthPucker": 0.7})
    face = changed_face(face, irises=face.points[[37, 43]])
    daemon.start()
    daemon.show(face, events=[{"type": "arrived", "id": 1, "time": 0}])
    daemon.show(face, events=[{"type": "wink", "id": 1, "time": 0, "duration": 0.4, "eye": "left"}])
    daemon.show(face, events=[{"type": "blink", "id": 1, "time": 0, "duration": 0.033}] * 9)
    daemon.show(face)
    page.open(daemon.port)
    page.wait_for("Face 1 arrived", "#events")
    lines = [line.partition(",")[0] for line in page.text("#events").splitlines()]
    assert lines == ["Face 1 blinked (33 ms)", "Face 1 winked (eye on the left)", "Face 1 arrived"]
    card = " ".join(page.text("#faces").split())
    for row in ("left, open unknown", "right, open 80%", "Closed share 12%", "Gaze 14° right, 3° down", "Pucker 70%"):
        assert row in card
    page.assert_readable_on_every_screen("events", "#state", "#count", ".label")


@pytest.mark.parametrize(("rest", "heading"), [("", "This page needs a token"), ("?token=nope", "The token is wrong")])
def test_a_refusal_says_which_and_where_the_token_is(page, daemon, rest, heading):
    daemon.start(AWKWARD_TOKENS[-1])
    daemon.show()
    page.open(daemon.port, rest)
    assert page.text("h1") == heading
    assert all(place in page.text() for place in ("--http-token-file", "FERNMARK_HTTP_TOKEN"))
    page.assert_readable_on_every_screen("wrong-token" if rest else "no-token", "h1", "input", "button")
    page.driver.find_element(By.TAG_NAME, "input").send_keys(AWKWARD_TOKENS[-1] + "\n")
    page.wait_for("Live", "#state")


@pytest.mark.parametrize("token", AWKWARD_TOKENS)
def test_any_token_can_be_pasted_into_the_address(page, daemon, token):
    daemon.start(token)
    daemon.show()
    page.open(daemon.port, f"?token={token}")
    page.wait_for("Live", "#state")
    page.open(daemon.port, f"?token=x{token}")
    page.wait_for("The token is wrong")
    assert get(daemon.port, f"/healthz?a=1&token={quote(token, safe='')}&b=2")[0] == 200
    assert get(daemon.port, f"/healthz?token={quote(token[:-1], safe='')}")[0] == 401


def test_an_open_page_says_when_the_token_has_changed(page, daemon):
    daemon.start("the first")
    daemon.show()
    page.open(daemon.port, "?token=the first")
    page.wait_for("Live", "#state")
    daemon.stop()
    daemon.start("the second")
    page.wait_for("The token is wrong")
