import dataclasses
import json
import logging
import re

import cv2
import numpy as np
import pytest

from edgeruntime import FernmarkError, Model, load_model
from edgeruntime.api.model import data_of, engine_of
from edgeruntime.kernels.shared.head import gaze
from edgeruntime.model.fmk import DEFAULT_MODEL, read_model
from edgeruntime.model.geometry import overlap
from edgeruntime.model.schema import flatten
from fernmark_trainer import Dataset, TrainingConfig, load_dataset, pipeline, train
from fernmark_trainer.augmentation import occluders, warps
from fernmark_trainer.augmentation.canvases import Mix, Renderer, _cut_off
from fernmark_trainer.augmentation.negatives import check_negatives
from fernmark_trainer.augmentation.sources import read_source
from fernmark_trainer.common import shapes
from fernmark_trainer.config import read_recipe
from fernmark_trainer.datasets.attributes import _in_the_head
from fernmark_trainer.datasets.hidden import with_hidden_points
from fernmark_trainer.datasets.schemes import IBUG_68
from fernmark_trainer.datasets.survey import survey
from fernmark_trainer.evaluation.landmarks import evaluate
from fernmark_trainer.labelling.pose import rotation
from tests.support import faces
from tests.support.processes import FERNMARK, fernmark, refusal, results, running, succeeded

# For tests of the main cascade: the other parts learn from few pictures, and that for tracked faces is left out.
SHORTER = {"pool": 300, "follow_stages": 0}


def tiny(preset="hybrid", **changes):
    return TrainingConfig.preset(preset, **faces.TINY_RECIPE | changes)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return load_dataset(faces.write_pts(tmp_path_factory.mktemp("unseen"), faces.synthetic_faces(12, seed=1)))


@pytest.fixture(scope="module")
def hybrid(pts_folder, tmp_path_factory):
    """The file of a model that the command trained on the tiny recipe. Its float model lies beside it."""
    out = tmp_path_factory.mktemp("hybrid") / "m.fmk"
    words = "--recipe", faces.write_recipe(out.with_name("r.toml")), "--license", "CC0"
    succeeded(fernmark("train", pts_folder, *words, "--out", out, "--float-out", out.with_suffix(".npz")))
    return out


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("hybrid", {}),
        ("gprt-fast", {"pictures": 300}),
        ("ferns", {"gprt_stages": 0, "fern_stages": 6, "whole_face_stages": 4, "fern_steps": 12}),
        ("hybrid", {"gaussian_process": False, "interpolated": False, "votes": 1}),
    ],
)
def test_each_method_learns_from_30_faces(pts_folder, hybrid, unseen, preset, changes):
    model = train(load_dataset(pts_folder), tiny(preset, **changes | SHORTER)) if changes else load_model(hybrid)
    untrained = tuple(dataclasses.replace(stage, leaves=0 * stage.leaves) for stage in data_of(model).stages)
    fitted = evaluate(model, unseen)
    assert (
        fitted.errors.mean()
        < 0.75 * evaluate(Model(dataclasses.replace(data_of(model), stages=untrained)), unseen).errors.mean()
    )
    assert evaluate(Model(data_of(model), "numpy"), unseen).figures() == fitted.figures()
    assert (data_of(model).smoothing is not None) == (preset == "gprt-fast")


def test_the_papers_presets():
    shapes_of = {
        name: (c.gprt_stages, c.forests, c.trees, c.depth, c.smoothing)
        for name in ("gprt", "gprt-fast")
        for c in [TrainingConfig.preset(name)]
    }
    assert shapes_of == {"gprt": (100, 5, 10, 5, True), "gprt-fast": (10, 10, 10, 5, True)}


def test_a_killed_run_resumes_to_the_same_bytes_and_another_seed_differs(pts_folder, hybrid, tmp_path):
    out, recipe = tmp_path / "m.fmk", faces.write_recipe(tmp_path / "r.toml")
    words = "train", pts_folder, "--recipe", recipe, "--out", out, "--license", "CC0"
    with running(*FERNMARK, *words) as trainer:
        assert any(b"stage 2/" in line and b"validation error" in line and b"left" in line for line in trainer.stderr)
    assert "--resume" in refusal(fernmark(*words))
    assert "another recipe" in refusal(fernmark(*words, "--resume", "--seed", 1))
    assert "(kept)" in succeeded(fernmark(*words, "--resume")).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.fmk", "r.toml"]
    assert "--force" in refusal(fernmark(*words))

    assert out.read_bytes() == hybrid.read_bytes()
    other = pipeline.train_parts(load_dataset(pts_folder), tiny(seed=1), parts=["detector", "cascade"]).model
    assert not np.array_equal(read_model(out).stages[0].leaves, other.stages[0].leaves)
    metadata = data_of(load_model(out)).metadata
    assert (metadata["license"], "CC BY" in metadata["detector"]["license"]) == ("CC0", True)


def test_the_float_model_quantises_to_the_model(hybrid, tmp_path):
    assert np.load(hybrid.with_suffix(".npz"))["stages.0.leaves"].dtype == np.float32
    succeeded(fernmark("convert", hybrid.with_suffix(".npz"), tmp_path / "again.fmk"))
    assert (tmp_path / "again.fmk").read_bytes() == hybrid.read_bytes()


def before_and_after(done, figure="error of the points"):
    return tuple(map(float, re.search(rf"{figure} +([0-9.]+) +([0-9.]+)", done.stderr).groups()))


def test_one_part_is_trained_again_and_the_rest_is_kept(pts_folder, hybrid, tmp_path):
    words = "--recipe", faces.write_recipe(tmp_path / "r.toml", seed=1, pool=300), "--out", tmp_path / "new.fmk"
    assert "go together" in refusal(fernmark("train", pts_folder, *words, "--only", "follow"))
    done = succeeded(fernmark("train", pts_folder, *words, "--from", hybrid, "--only", "Follow", "--force"))
    assert len(set(before_and_after(done))) == 1
    assert len(set(before_and_after(done, "error while tracking"))) == 2
    old, new = (flatten(read_model(path))[1] for path in (hybrid, tmp_path / "new.fmk"))
    changed = {
        name.rsplit(".stages", 1)[0] for name in old if "stages" in name and not np.array_equal(old[name], new[name])
    }
    assert changed == {"cascades.follow"}


def test_a_worse_model_is_written_only_with_force_and_without_training_again(pts_folder, tmp_path):
    out, recipe = tmp_path / "m.fmk", faces.write_recipe(tmp_path / "r.toml", pictures=100, gprt_stages=1, forests=1)
    words = "train", pts_folder, "--recipe", recipe, "--from", DEFAULT_MODEL, "--only", "cascade", "--out", out
    refused = fernmark(*words)
    assert (refused.returncode, out.exists()) == (1, False)
    before, after = before_and_after(refused)
    assert re.search(rf"worse: error of the points {after:.2f} for {before:.2f}.*--force", refused.stderr)
    forced = succeeded(fernmark(*words, "--force"))
    assert ("stage 1/" in refused.stderr, "stage 1/" in forced.stderr) == (True, False)
    assert before_and_after(forced) == (before, after)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.fmk", "r.toml"]


def test_frames_of_the_videos_trained_on_do_not_vouch_for_a_model(pts_folder, hybrid, tmp_path):
    frames = faces.write_pts(tmp_path / "clip-0123abcd", faces.synthetic_faces(12), boxes=False)
    for path in list(frames.iterdir()):
        if path.suffix == ".png":
            cv2.imwrite(str(frames / f"{path.stem[4:]:0>6}.jpg"), cv2.imread(str(path)))
            path.unlink()
        else:
            path.rename(frames / f"{path.stem[4:]:0>6}.pts")
    words = "--recipe", hybrid.with_name("r.toml"), "--from", hybrid, "--only", "pose", "--out", tmp_path / "m.fmk"
    refused = fernmark("train", frames, *words)
    assert (refused.returncode, "--check" in refused.stderr, (tmp_path / "m.fmk").exists()) == (1, True, False)
    done = succeeded(fernmark("train", frames, *words, "--check", pts_folder))
    error = evaluate(load_model(hybrid), load_dataset(pts_folder)).errors.mean()
    assert before_and_after(done) == pytest.approx((error, error), abs=0.005)


def test_a_model_that_loses_a_part_is_worse(pts_folder, tmp_path):
    words = "--recipe", faces.write_recipe(tmp_path / "r.toml"), "--from", DEFAULT_MODEL, "--out", tmp_path / "m.fmk"
    refused = fernmark("train", pts_folder, *words, "--only", "eyes,attributes")
    assert (refused.returncode, (tmp_path / "m.fmk").exists()) == (1, False)
    assert set(re.search(r"it has lost (.*?)\.", refused.stderr)[1].split(", ")) == {"eyes", "irises", "attributes"}


def test_negatives_give_a_detector_of_its_own(pts_folder, unseen, tmp_path):
    rng = np.random.default_rng(0)
    for index in range(12):
        cv2.imwrite(
            str(tmp_path / f"{index}.png"), cv2.resize(rng.integers(0, 256, (9 + 3 * index,) * 2, np.uint8), (300, 200))
        )
    model = train(load_dataset(pts_folder), tiny(negatives=tmp_path, detector_trees=24, follow_stages=0))
    assert "detector" not in data_of(model).metadata
    found = [engine_of(model).finder.search(face.read()[..., None], 48)[:1] for face in unseen.faces]
    assert (
        sum(overlap(best[0].box, face.box) > 0.5 for best, face in zip(found, unseen.faces, strict=True) if best) >= 10
    )


@pytest.mark.parametrize(("plain", "kept"), [(3, ["0.png", "1.png", "2.png"]), (0, ["portrait.png"])])
def test_a_negative_with_a_face_is_left_out_unless_most_have_one(hopper, tmp_path, plain, kept):
    cv2.imwrite(str(tmp_path / "portrait.png"), cv2.resize(hopper, None, fx=2, fy=2))
    for index in range(plain):
        cv2.imwrite(str(tmp_path / f"{index}.png"), hopper[450 + index :])
    paths, checksums = check_negatives(tmp_path)
    assert [path.name for path in paths] == kept
    assert len(set(checksums)) == len(kept)


def test_29_points_with_occlusion_go_from_a_cofw_file_to_track(data, tmp_path):
    rng = np.random.default_rng(0)
    samples = []
    for face in load_dataset(data / "faces/train").faces[::8]:
        gray, points = face.read(), face.points[faces.COFW_FROM_IBUG]
        corner = rng.choice(points).astype(int).clip(25) - 25
        gray[corner[1] : corner[1] + 50, corner[0] : corner[0] + 50] = rng.integers(256)
        samples.append(faces.Sample(gray, points, face.box, ((points >= corner) & (points < corner + 50)).all(axis=1)))
    labels = faces.write_cofw(tmp_path, samples)
    recipe = faces.write_recipe(
        tmp_path / "r.toml", pictures=4000, pool=1200, gprt_stages=7, forests=8, readout_forests=10
    )
    succeeded(fernmark("train", labels, "--recipe", recipe, "--out", tmp_path / "m.fmk"))
    lines = results(fernmark("track", "--source", data / "video/sign-help.mkv", "--model", tmp_path / "m.fmk"))
    assert np.mean([[len(face["occlusion"]) for face in line["faces"]] == [29] for line in lines]) > 0.9
    figures = json.loads(succeeded(fernmark("evaluate", labels, "--model", tmp_path / "m.fmk", "--json")).stdout)
    assert figures["occlusion"]["precision"] > 0.5


def test_five_points_without_boxes_or_a_scheme_fit_our_detectors_boxes(tmp_path, model):
    chosen = [36, 45, 30, 48, 54]
    dataset = load_dataset(faces.write_pts(tmp_path, faces.synthetic_faces(30, points=chosen), boxes=False))
    assert dataset.scheme.mirror == (1, 0, 2, 4, 3)
    trained, sample = (
        train(dataset, tiny(gprt_stages=6, clusters=0, follow_stages=0)),
        faces.synthetic_faces(1, seed=5, points=chosen)[0],
    )
    for face in (trained.locate(sample.gray, model.detect(sample.gray)[0].box), trained.detect(sample.gray)[0]):
        assert np.abs(face.points - sample.points).mean() < 3
        assert face.pose is face.eyes_open is None


def test_unusable_pictures_are_all_named_before_training(tmp_path, caplog):
    faces.write_pts(tmp_path, faces.synthetic_faces(10))
    (tmp_path / "face1.png").write_text("not a picture")
    cv2.imwrite(str(tmp_path / "face2.png"), np.zeros((20, 20), np.uint8))
    with (
        caplog.at_level(logging.INFO),
        pytest.raises(FernmarkError, match=r"(?s)face1\.png: not a picture.*face2\.pts: the points lie outside"),
    ):
        train(load_dataset(tmp_path))
    assert caplog.text == ""


def test_faces_of_one_photograph_stay_on_one_side_of_the_split(data):
    some = load_dataset(data / "faces/train").faces[:300]
    copies = tuple(dataclasses.replace(face, picture=face.read) for face in some)
    held_out = set(survey(Dataset(some + copies, IBUG_68), 0.2, 0).validation.tolist())
    assert held_out == {index % 300 for index in held_out} | {index % 300 + 300 for index in held_out}
    photographs = [face.picture.stem.rpartition("_")[0] for face in some]
    assert all(
        (photographs[index] == photographs[index + 1]) <= ((index in held_out) == (index + 1 in held_out))
        for index in range(299)
    )


def test_labels_move_with_the_pixels_of_a_warp(model):
    source = 96 + 96j + 108 * shapes.of_model(data_of(model))
    places, landed = warps.smooth_warp(source, source + 25 * data_of(model).shape_3d[2] / 4096, 192, 108)
    shown = cv2.remap(
        places.view(np.float32).reshape(192, 192, 2), landed.view(np.float32).reshape(1, -1, 2), None, cv2.INTER_LINEAR
    )
    assert np.abs(shapes.as_complex(shown[0]) - source).max() < 0.15
    assert np.abs(landed - source).max() > 5


@pytest.mark.parametrize("seed", range(8))
def test_points_beyond_a_cut_are_the_hidden_ones(model, seed):
    shape = 96 + 96j + 108 * shapes.of_model(data_of(model))
    canvas = np.arange(192 * 192).reshape(192, 192)  # so that no pixel equals its replacement
    before = canvas.copy()
    hidden = _cut_off(canvas, shape, 108, np.random.default_rng(seed))
    columns, rows = np.rint(shapes.as_rows(shape)).astype(int)
    np.testing.assert_array_equal((canvas != before)[rows, columns], hidden)


@pytest.mark.parametrize(("paste", "most"), [(occluders.occlude, 0.4), (occluders.put_on_mask, 0.65)])
def test_occluders_label_the_points_that_they_paint_over(model, paste, most):
    shape, materials = (
        96 + 96j + 108 * shapes.of_model(data_of(model)),
        occluders.Materials([], [np.full((9, 9), 150, np.uint8)]),
    )
    columns, rows = np.rint(shapes.as_rows(shape)).astype(int)
    stripes = np.tile(np.array([[0], [255]], np.uint8), (96, 192))
    painted, hidden = [], []
    for seed in range(60):
        canvas = stripes.copy()
        hidden.append(paste(canvas, shape, 108, IBUG_68, materials, np.random.default_rng(seed)))
        painted.append(np.abs(canvas[rows, columns].astype(int) - canvas[rows + 1, columns]) < 110)
    assert 0.1 < np.mean(hidden) < most
    assert np.equal(painted, hidden).mean() > 0.97


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stages = 3", "did you mean"),
        ("bits = 9", "from 2 to 8"),
        ('preset = "best"', "no preset"),
        ("smoothing = 1", "true or false"),
    ],
)
def test_a_bad_recipe_names_the_cause(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(FernmarkError, match=rf"r\.toml: .*{cause}"):
        read_recipe(tmp_path / "r.toml")


def test_a_recipe_as_people_type_it(tmp_path):
    (tmp_path / "r.toml").write_text(
        'Pictures\xa0=\xa0"900"\nsmoothing = "True"\nlicence = "0"\nnegatives = "a\xa0b"', "utf-8"
    )
    assert read_recipe(tmp_path / "r.toml") == {
        "pictures": 900,
        "smoothing": True,
        "license": "0",
        "negatives": tmp_path / "a\xa0b",
    }


def test_a_recipe_beyond_the_memory_is_refused_at_once(pts_folder, monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 4096)
    with pytest.raises(FernmarkError, match="GB of memory"):
        train(load_dataset(pts_folder))


def test_occlusion_labels_are_mirrored_with_the_picture(tmp_path):
    samples = [each._replace(hidden=np.arange(68) == 36) for each in faces.synthetic_faces(10)]
    for sample in samples:
        cv2.circle(sample.gray, sample.points[36].round().astype(int), 9, 0, -1)
    found = survey(load_dataset(faces.write_coco(tmp_path, samples)), 0.2, 0)
    renderer = Renderer(found, occluders.Materials([], []), None)
    canvases = renderer.empty(60)
    renderer.render(found.training, canvases, [0], Mix(occluded=0, warped=0, restyled=False))

    def darker():
        columns, rows = np.rint(shapes.as_rows(canvases.truth[:, [36, 45]])).astype(int)
        return canvases.pictures[np.arange(60)[:, None], rows, columns].argmin(axis=1)

    before = darker()
    assert 15 < before.sum() < 45
    assert (canvases.hidden[:, 45] == before).mean() > 0.9
    renderer.mirror(canvases)
    assert (darker() != before).mean() > 0.9
    assert (canvases.hidden[:, 45] == darker()).mean() > 0.9


@pytest.fixture(scope="module")
def with_attributes(tmp_path_factory):
    """Faces whose labels have a learnable attribute, one that is noise, and shut eyes."""
    folder, samples, rng = tmp_path_factory.mktemp("attributes"), faces.synthetic_faces(80), np.random.default_rng(0)
    extras = []
    for index, sample in enumerate(samples):
        shade, shut = index % 2, [index % 3 == 0, index % 5 == 0]
        cv2.circle(sample.gray, sample.points[30].round().astype(int), 12, 255 * shade, -1)
        for eye, is_shut in zip((slice(36, 42), slice(42, 48)), shut, strict=True):
            cv2.circle(sample.gray, sample.points[eye].mean(axis=0).round().astype(int), 6, 230 * is_shut, -1)
        extras.append(
            {
                "nose_shade": 10 * shade,
                "luck": rng.random(),
                "eye_closed_left": 1 * shut[0],
                "eye_closed_right": 1 * shut[1],
            }
        )
    labels = faces.write_coco(folder, samples)
    document = json.loads(labels.read_text())
    for annotation, own in zip(document["annotations"], extras, strict=True):
        annotation["attributes"] = own
    labels.write_text(json.dumps(document))
    return (
        labels,
        samples,
        train(
            load_dataset(labels),
            tiny(pictures=1500, pool=700, follow_stages=0, validation=0.3, eye_forests=9, attribute_forests=12),
        ),
    )


def test_an_attribute_is_learned_in_its_own_units_and_noise_is_left_out(with_attributes):
    _, samples, trained = with_attributes
    read = [trained.locate(sample.gray, sample.box).attributes for sample in samples[:10]]
    assert [own.keys() for own in read] == [{"nose_shade"}] * 10
    np.testing.assert_allclose([own["nose_shade"] for own in read], [0, 10] * 5, atol=3.5)


def test_each_eye_is_read_by_itself(with_attributes):
    _, samples, trained = with_attributes
    shut = [np.less(trained.locate(sample.gray, sample.box).eyes_open, 0.5).tolist() for sample in samples[:30]]
    assert np.equal(shut, [[index % 3 == 0, index % 5 == 0] for index in range(30)]).mean() > 0.9


def test_memory_does_not_grow_with_pictures(pts_folder, monkeypatch):
    held, drawn, empty, render = [], [], Renderer.empty, Renderer.render
    monkeypatch.setattr(Renderer, "empty", lambda self, count: held.append(count) or empty(self, count))
    monkeypatch.setattr(
        Renderer, "render", lambda self, *words: drawn.append(len(words[1].truth)) or render(self, *words)
    )
    config = tiny(pictures=2000, pool=500, forests=1)
    pipeline.train_parts(load_dataset(pts_folder), config, parts=["detector", "cascade"])
    assert max(held) <= config.pool
    assert sum(drawn) >= config.pictures


def test_sources_are_drawn_by_their_weights(tmp_path):
    folders = [faces.write_pts(tmp_path / str(seed), faces.synthetic_faces(20, seed)) for seed in (0, 1)]
    found = survey(load_dataset(*folders, weights=[1, 4]), 0.1, 0)
    renderer = Renderer(found, occluders.Materials([], []), None)
    canvases = renderer.empty(300)
    renderer.render(np.arange(40), canvases, [0], Mix(occluded=0, warped=0, restyled=False))
    assert 0.72 < (canvases.faces >= 20).mean() < 0.88


def test_a_table_of_hidden_points_labels_its_faces_and_leaves_the_others_unknown(tmp_path):
    dataset = load_dataset(faces.write_pts(tmp_path / "people", faces.synthetic_faces(10)))
    table = tmp_path / "hidden.csv"
    table.write_text("My labels\r\nImage;Hidden;Shut\r\n\r\npeople\\FACE1.png;48 49;Left\r\npeople/face2.png;;\r\n")
    labelled = with_hidden_points(dataset, table)
    assert [face.hidden is not None and np.flatnonzero(face.hidden).tolist() for face in labelled.faces[:3]] == [
        False,
        [48, 49],
        [],
    ]
    assert labelled.faces[1].attributes == {"eye_closed_left": 1}
    found = survey(labelled, 0.2, 0)
    assert [read_source(found, index).known.mean() for index in range(3)] == [0, 1, 1]
    table.write_text("image,hidden\npeople/face1.png,68\n")
    with pytest.raises(FernmarkError, match="line 2: there is no point 68"):
        with_hidden_points(dataset, table)


@pytest.mark.parametrize("pose", [(0, 0, 0), (30, -20, 10), (-50, 15, -40)])
def test_gaze_is_learned_against_the_head_and_given_against_the_camera(pose):
    look = _in_the_head(*np.array([[*pose, 12, -7]], float).T)
    assert gaze(*pose, look[0][0], look[1][0]) == pytest.approx((12, -7))
    assert np.degrees(np.arcsin(rotation(*pose)[1, 2])) == pytest.approx(gaze(*pose, 0, 0)[1])
