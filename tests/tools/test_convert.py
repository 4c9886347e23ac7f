import bz2
import dataclasses
import json
import re

import dlib
import numpy as np
import pytest

from edgeruntime import FernmarkError, Model, ModelFormatError, Tracker, load_model
from edgeruntime.api.model import data_of
from edgeruntime.model.container import stored_bits
from edgeruntime.model.fmk import DEFAULT_MODEL
from fernmark.commands.convert import read_any_model
from fernmark.convert.dlib_file import read_predictor
from fernmark.convert.shrink import shrink
from fernmark_trainer.evaluation.given_points import measured_face
from tests.support import faces
from tests.support.processes import DLIB_MODEL, fernmark, numpy_alone, refusal, results, succeeded, without


def dlibs_points(predictor, gray, box):
    return np.array([(point.x, point.y) for point in predictor(gray, dlib.rectangle(*map(int, box))).parts()])


def trained_by_dlib(folder, samples):
    """A small predictor."""
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level = 6, 60
    options.tree_depth, options.oversampling_amount = 3, 10
    samples = [sample._replace(points=sample.points.round()) for sample in samples]
    dlib.train_shape_predictor(str(faces.write_imglab(folder, samples)), str(folder / "predictor.dat"), options)
    return folder / "predictor.dat"


@pytest.fixture(scope="module")
def five_points(tmp_path_factory):
    return trained_by_dlib(tmp_path_factory.mktemp("dlib"), faces.synthetic_faces(40, points=[45, 42, 36, 39, 33]))


def test_a_five_point_predictor_gives_the_same_crops_as_the_packaged_model(five_points, tmp_path, numpy_model):
    succeeded(fernmark("convert", five_points, tmp_path / "five.fmk", "--check", five_points.with_name("labels.xml")))
    model, features = load_model(tmp_path / "five.fmk", "numpy"), []
    for sample in faces.synthetic_faces(10, seed=1):
        matrix = model.locate(sample.gray, sample.box).crop_transform(112)
        in_crop = sample.points @ matrix[:, :2].T + matrix[:, 2]
        features.append([in_crop[part].mean(axis=0) for part in (slice(36, 42), slice(42, 48), slice(60, 68))])
    np.testing.assert_allclose(np.mean(features, axis=0), [(38, 51), (73, 51), (55.5, 92)], atol=4)


def test_a_predictor_with_a_forehead_after_ibugs_points_has_pose_and_eyes(tmp_path, numpy_model):
    def with_forehead(sample):
        brows = sample.points[[0, 17, 18, 19, 20, 21, 27, 22, 23, 24, 25, 26, 16]]
        return sample._replace(points=np.vstack([sample.points, brows + 0.9 * (sample.points[27] - sample.points[33])]))

    predictor = trained_by_dlib(tmp_path, list(map(with_forehead, faces.synthetic_faces(12))))
    succeeded(fernmark("convert", predictor, tmp_path / "81.fmk"))
    (sample,), rigid = (
        faces.synthetic_faces(1, seed=1),
        Model(dataclasses.replace(data_of(numpy_model), pose=None), "numpy"),
    )
    face = load_model(tmp_path / "81.fmk", "numpy").locate(sample.gray, sample.box)
    expected = measured_face(rigid, face.points[:68], sample.gray.shape)
    assert (face.points.shape, face.pose) == ((81, 2), pytest.approx(expected.pose, abs=0.01))
    assert min(face.eyes_open) > 0.5 > face.mouth_open


def test_a_five_point_predictor_agrees_with_dlib_and_tracks(five_points, tmp_path):
    (tmp_path / "five.DAT.bz2").write_bytes(bz2.compress(five_points.read_bytes()))
    succeeded(
        fernmark(
            "convert",
            tmp_path / "five.DAT.bz2",
            tmp_path / "five.fmk",
            env=without(tmp_path, "dlib", "numba", "cv2", "scipy"),
        )
    )
    model, predictor = load_model(tmp_path / "five.fmk"), dlib.shape_predictor(str(five_points))
    gaps = [
        model.locate(sample.gray, sample.box).points - dlibs_points(predictor, sample.gray, sample.box)
        for sample in faces.synthetic_faces(30, seed=1)
    ]
    assert np.linalg.norm(gaps, axis=2).mean() < 1
    lines = results(fernmark("track", "--source", "demo", "--max-frames", 40, "--model", tmp_path / "five.fmk"))
    assert [
        [(face["id"], face["confidence"], face["sigma"], face["occlusion"], face["pose"]) for face in line["faces"]]
        for line in lines
    ] == [[(1, None, None, None, None)]] * 40


def test_dlibs_68_points_convert_detect_and_lose_a_face_at_a_cut(tmp_path, hopper):
    if not DLIB_MODEL.exists():
        pytest.skip("libdlib-data is not installed")
    succeeded(fernmark("convert", DLIB_MODEL, tmp_path / "dlib.fmk"))
    assert (tmp_path / "dlib.fmk").stat().st_size <= 7e6
    model, found = load_model(tmp_path / "dlib.fmk"), dlib.get_frontal_face_detector()(hopper)[0]
    box = found.left(), found.top(), found.right(), found.bottom()
    expected = dlibs_points(dlib.shape_predictor(str(DLIB_MODEL)), hopper, box)
    assert np.linalg.norm(model.locate(hopper, box).points - expected, axis=1).mean() < 3.5  # of 180 px
    packaged, views = load_model(), [hopper[shift:, shift:] for shift in range(8)]
    gaps = [model.detect(gray)[0].points - packaged.detect(gray)[0].points for gray in views]
    assert np.linalg.norm(np.mean(gaps, axis=0), axis=1)[27:].mean() < 2.5
    np.testing.assert_array_equal(
        load_model(tmp_path / "dlib.fmk", "numpy").locate(hopper, box).points, model.locate(hopper, box).points
    )
    tracker, empty = Tracker(model), np.tile(hopper[400:], (3, 1))
    counts = [len(tracker.update(gray, at / 30)) for at, gray in enumerate([hopper] * 10 + [empty] * 10)]
    assert (counts[:10], counts[12:]) == ([1] * 10, [0] * 8)


def test_a_damaged_predictor_is_refused(five_points, tmp_path):
    content = five_points.read_bytes()
    for damaged in (
        b"",
        b"hello",
        content[:40],
        content[: len(content) // 2],
        content[:-1],
        content[:3] + b"\xff" * 99,
    ):
        (tmp_path / "bad.dat").write_bytes(damaged)
        with pytest.raises(ModelFormatError, match=r"bad\.dat: not a dlib"):
            read_predictor(tmp_path / "bad.dat")


def test_npz_and_back_is_lossless(tmp_path):
    succeeded(fernmark("convert", DEFAULT_MODEL, tmp_path / "m.npz", env=numpy_alone(tmp_path)))
    succeeded(fernmark("convert", tmp_path / "m.npz", tmp_path / "m.fmk"))
    assert (tmp_path / "m.fmk").read_bytes() == DEFAULT_MODEL.read_bytes()
    arrays = dict(np.load(tmp_path / "m.npz"))
    np.savez(tmp_path / "edited.npz", **arrays | {"stages.0.pairs": arrays["stages.0.pairs"] + 9999})
    np.savez(tmp_path / "pickled.npz", model=np.array([{}]))
    for name, cause in (("edited.npz", "stages.0.pairs"), ("pickled.npz", "not a fernmark")):
        with pytest.raises(ModelFormatError, match=cause):
            read_any_model(tmp_path / name)


@pytest.mark.parametrize(
    ("words", "most_bytes"),
    [("--bits 3", 2.5e6), ("--rank 20", 2.3e6), ("--max-size 2.1MB", 2.1e6), ("--max-size 2200kB --bits 3", 2.2e6)],
)
def test_smaller_models_still_fit_and_track_and_are_less_sure(tmp_path, model, hopper, words, most_bytes):
    succeeded(fernmark("convert", DEFAULT_MODEL, tmp_path / "m.fmk", *words.split()))
    small = load_model(tmp_path / "m.fmk")
    assert (tmp_path / "m.fmk").stat().st_size <= most_bytes < DEFAULT_MODEL.stat().st_size
    assert ("bits" in words) <= (stored_bits(data_of(small).stages[0].leaves) == 3)
    assert np.abs(small.detect(hopper)[0].points - model.detect(hopper)[0].points).mean() < 2.5
    tracker = Tracker(small)
    assert all(tracker.update(np.roll(hopper, 3 * at, axis=1), at / 30) for at in range(30))
    for before, after in (
        (data_of(model), data_of(small)),
        (data_of(model).running("follow"), data_of(small).running("follow")),
    ):
        assert (after.calibration.sigma_offsets > before.calibration.sigma_offsets).all()
        assert after.calibration.confidence[1, 1] < before.calibration.confidence[1, 1]


def test_shrinking_in_steps_is_no_way_round_the_limit():
    once = shrink(read_any_model(DEFAULT_MODEL), bits=3)
    assert shrink(read_any_model(DEFAULT_MODEL), rank=16).metadata["shrinking"] > 0
    with pytest.raises(FernmarkError, match="would lose faces"):
        shrink(once, rank=16)


def test_a_refused_size_names_the_least_that_works(tmp_path):
    def convert(size):
        return fernmark("convert", DEFAULT_MODEL, tmp_path / "m.fmk", "--max-size", size, "--force")

    (tmp_path / "m.fmk").write_text("precious")
    (least,) = re.findall(r"smaller than ([0-9.]+) MB", refusal(convert("1MB")))
    assert (tmp_path / "m.fmk").read_text() == "precious"
    succeeded(convert(f"{least}MB"))
    assert float(least) - 0.011 < (tmp_path / "m.fmk").stat().st_size / 1e6 <= float(least)


def test_only_the_eyes(tmp_path, model, hopper, pts_folder):
    done = succeeded(
        fernmark("convert", DEFAULT_MODEL, tmp_path / "m.fmk", "--points", "36 - 41, right_eye", "--check", pts_folder)
    )
    assert [line.split()[0] for line in done.stdout.splitlines()[:3]] == ["error", "before", "after"]
    assert (tmp_path / "m.fmk").stat().st_size < DEFAULT_MODEL.stat().st_size
    eyes = load_model(tmp_path / "m.fmk")
    # Any two fits to the eyes behind these spectacles differ by chance, so several views are averaged.
    views = [hopper[shift:, shift:] for shift in range(8)]
    for find in (
        lambda own, gray: own.detect(gray)[0],
        lambda own, gray: own.locate(gray, faces.HOPPER_BOX),
        lambda own, gray: Tracker(own).update(gray, 0)[0],
    ):
        gaps = [find(eyes, gray).points - find(model, gray).points[36:48] for gray in views]
        assert np.abs(np.mean(gaps, axis=0)).mean() < 1.2
        face = find(eyes, hopper)
        assert (face.sigma.shape, face.occlusion.shape, face.pose is None) == ((12,), (12,), False)
    assert json.loads(succeeded(fernmark("inspect", tmp_path / "m.fmk", "--json")).stdout)["reported_points"] == list(
        range(36, 48)
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "--force"),
        ("--force --points 68", "0 to 67"),
        ("--force --bits 2", "would lose faces"),
        ("--force --rank 4", "would lose faces"),
        ("--force --max-size big", "1.5MB"),
    ],
)
def test_a_refusal_leaves_the_existing_file(tmp_path, words, cause):
    (tmp_path / "m.fmk").write_text("precious")
    assert cause in refusal(fernmark("convert", DEFAULT_MODEL, tmp_path / "m.fmk", *words.split()))
    assert (tmp_path / "m.fmk").read_text() == "precious"


@pytest.mark.parametrize("region", ["landmark_relative", "bounding_box_relative"])
def test_a_predictor_whose_points_span_little_of_its_box_agrees_with_dlib(tmp_path, region):
    def small(sample):
        eye = sample.points[36:42].mean(axis=0)
        return sample._replace(points=(eye + 0.25 * (sample.points[[36, 37, 39, 41]] - eye)).round())

    samples, options = [small(sample) for sample in faces.synthetic_faces(40)], dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level, options.tree_depth = 4, 30, 3
    options.oversampling_amount, options.landmark_relative_padding_mode = 5, region == "landmark_relative"
    dlib.train_shape_predictor(str(faces.write_imglab(tmp_path, samples)), str(tmp_path / "eye.dat"), options)
    assert np.ptp(read_predictor(tmp_path / "eye.dat").mean_shape[:, 0]) < 0.05
    succeeded(fernmark("convert", tmp_path / "eye.dat", tmp_path / "eye.fmk"))
    model, predictor = load_model(tmp_path / "eye.fmk"), dlib.shape_predictor(str(tmp_path / "eye.dat"))
    gaps = [model.locate(each.gray, each.box).points - dlibs_points(predictor, each.gray, each.box) for each in samples]
    assert np.linalg.norm(gaps, axis=2).mean() < 0.8
