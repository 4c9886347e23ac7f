"""Photographs as people have them."""

import base64
import re
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from edgeruntime import FernmarkError
from edgeruntime.sources.base import Capture
from edgeruntime.sources.files import picture_frames
from edgeruntime.sources.pictures import read_picture
from tests.edgeruntime.test_video import assert_shows, ffmpeg, until_the_error
from tests.support.processes import fernmark, refusal, without

# 64x32 as shown, dark but for its top left quarter. It is stored sideways, with a rotation box and an EXIF tag.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9jAAAA"
    "AERAAAIAAQAAAAAB7AABAAAAAAAAAJYAAgAAAAACggABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZl"
    "AgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADmaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH/"
    "/wNwAAADAJAAAAMAAAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29s"
    "cm5jbHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAACAAAAABAAAAQAAAAAH////gAAAAAgAAAAAAAAACAAAAEHBpeGkAAAAA"
    "AwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEAAQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAMJtZGF0AAAAkigBrwY4ifLD"
    "6b/jfAjZZxVB4uv7dOBhEuBSD9S0C5/5wXMm3yCqmdmfyHEDBUWguykhVyNveDM2FE3zah2Xh+EjoD1pz4yrr7FS1/hwiUSjwnUhavLard1Rgsmf"
    "+3tH+/eZzMM3XvoyWtamvRnA+PYq6ZH5fs2wzOOdV4o9a8SXX8lWe/m/yvyffxcH/hv/JYuAAAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAG"
    "AAAAAAAA"
)


def turned_by(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_in_every_format(tmp_path, hopper, ending, orientation):
    stored, path = Image.fromarray(hopper[::4, ::4]), tmp_path / f"a.{ending}"
    stored.save(path, exif=turned_by(orientation), **({} if ending == "tif" else {"quality": 100}))
    stored.info["exif"] = turned_by(orientation).tobytes()
    shown = np.asarray(ImageOps.exif_transpose(stored))
    assert_shows(read_picture(path), shown)
    assert_shows(read_picture(path, colour=True)[..., 1], shown)
    if ending != "tif":
        assert_shows(read_picture(path, upright=False), np.asarray(stored))


@pytest.mark.parametrize("name", ["a.HEIC", "renamed.jpg"])
def test_heic_is_turned_once(tmp_path, name):
    (tmp_path / name).write_bytes(HEIC)
    shown = np.full((32, 64), 40)
    shown[:16, :32] = 220
    assert_shows(read_picture(tmp_path / name), shown)


def test_a_folder_gives_its_heic_avif_and_gif(tmp_path, hopper):
    small = np.ascontiguousarray(hopper[::4, ::4])
    ffmpeg("-frames:v 1 -pix_fmt yuv420p -cpu-used 8 -crf 2", tmp_path / "1.avif", small)
    Image.fromarray(small).save(tmp_path / "2.gif")
    (tmp_path / "3.heic").write_bytes(HEIC)
    avif, gif, heic = (frame.gray for frame in picture_frames(tmp_path, Capture()))
    assert_shows(avif, small)
    assert_shows(gif, small)
    assert heic.shape == (32, 64)
    assert {frame.gray.shape for frame in picture_frames(tmp_path, Capture((50, 40)))} == {(40, 34), (25, 50)}


def test_colour_comes_as_bgr_from_every_kind(tmp_path):
    bgr = np.full((16, 24, 3), (30, 120, 220), np.uint8)
    image = Image.fromarray(bgr[..., ::-1])
    image.convert("CMYK").save(tmp_path / "print.jpg", quality=100)
    image.convert("CMYK").save(tmp_path / "print.tif")
    image.quantize().save(tmp_path / "palette.png", transparency=b"\xfe\x10")
    image.convert("RGBA").save(tmp_path / "alpha.webp", lossless=True)
    image.save(tmp_path / "plain.jp2")
    for name, scale in (("16.png", 257), ("12.png", 16), ("12.tif", 16), ("12.ppm", 16)):
        cv2.imwrite(str(tmp_path / name), bgr.astype(np.uint16) * scale)
    for path in tmp_path.iterdir():
        assert np.abs(read_picture(path, colour=True) - bgr.astype(int)).max() <= 2, path.name
        assert np.abs(read_picture(path) - 140.0).max() <= 2, path.name


def test_deep_grey_fills_the_range(tmp_path, hopper):
    cv2.imwrite(str(tmp_path / "float.tif"), hopper / np.float32(255))
    cv2.imwrite(str(tmp_path / "10.pgm"), hopper.astype(np.uint16) * 4)
    for path in tmp_path.iterdir():
        assert_shows(read_picture(path), hopper, 1)


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "gif", "tif", "heic"])
def test_half_a_picture_is_named_as_damaged(tmp_path, hopper, ending):
    path = tmp_path / f"a.{ending}"
    path.write_bytes(HEIC) if ending == "heic" else Image.fromarray(hopper).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FernmarkError, match=f"a.{ending}: not a picture, or damaged"):
        read_picture(path)


@pytest.mark.parametrize("size", [b"16385 1", b"60000 60000"])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, size):
    (tmp_path / "a.pgm").write_bytes(b"P5 %b 255\n" % size)
    with pytest.raises(FernmarkError, match=r"pgm: more than 16384 pixels"):
        read_picture(tmp_path / "a.pgm")


def test_a_folder_gives_every_picture_that_can_be_read_and_then_names_the_others(tmp_path):
    for number in (1, 3, 6):
        Image.new("L", (9, 9), number).save(tmp_path / f"{number}.png")
    (tmp_path / "2.jpg").touch()
    (tmp_path / "4.pgm").write_bytes(b"P5 60000 60000 255\n")
    (tmp_path / "5.png").symlink_to("gone.png")
    frames, message = until_the_error(picture_frames(tmp_path, Capture(fps=1)))
    assert [(frame.gray[0, 0], frame.time) for frame in frames] == [(1, 0), (3, 2), (6, 5)]
    assert re.search(r"2.jpg: not a picture.*4.pgm: more than.*5.png: No such file", message)


def test_without_its_extra_heic_is_named_and_the_other_pictures_are_tracked(tmp_path):
    (tmp_path / "1.heic").write_bytes(HEIC)
    Image.new("L", (64, 64)).save(tmp_path / "2.png")
    done = fernmark("track", "--source", tmp_path, "--backend=numpy", env=without(tmp_path, "pillow_heif"))
    assert "1.heic: reading HEIC pictures needs the 'heic' extra" in refusal(done)
    assert len(done.stdout.splitlines()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory so")
def test_a_picture_too_large_for_the_memory_is_named(tmp_path):
    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))

    (tmp_path / "a.ppm").write_bytes(b"P6 16000 16000 255\n")
    words = "track", "--source", tmp_path, "--backend=numpy"
    assert "a.ppm: too large" in refusal(fernmark(*words, env={"OPENBLAS_NUM_THREADS": 1}, preexec_fn=limit))


def test_broken_metadata_does_not_keep_a_picture_from_being_read(tmp_path, hopper):
    Image.fromarray(hopper).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert_shows(read_picture(tmp_path / "a.png"), hopper)
