"""Label files as other tools lay them out."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from fernmark_trainer import DatasetError, load_dataset
from fernmark_trainer.common import shapes
from tests.support import faces
from tests.support.processes import program
from tests.trainer.test_datasets import assert_loads

BODY = {"id": 1, "name": "person", "keypoints": ["nose", "left_shoulder", "right_shoulder"]}


@pytest.fixture(scope="module")
def samples():
    return faces.synthetic_faces(4)


def move(folder, pattern, target):
    target.mkdir(parents=True, exist_ok=True)
    for file in list(folder.glob(pattern)):
        file.rename(target / file.name)
    return target


def test_whole_body_gives_the_valid_faces(tmp_path, samples):
    labels = faces.write_coco(tmp_path, samples)
    document = json.loads(labels.read_text()) | {"categories": [BODY]}
    for each in document["annotations"]:
        each |= {"face_kpts": each["keypoints"], "face_box": each["bbox"], "face_valid": each["id"] < 3}
        each |= {"keypoints": [9, 9, 2, 1, 90, 2, 90, 90, 2], "bbox": [0, 0, 200, 200], "category_id": 1}
        each["face_kpts"][2] = 0.8
    del document["annotations"][0]["keypoints"]
    labels.write_text(json.dumps(document))
    assert [face.hidden for face in assert_loads(labels, samples[:3]).faces] == [None] * 3


def test_real_whole_body_faces_lie_where_the_model_finds_them(data, model):
    dataset = load_dataset(data / "formats" / "coco-wholebody")
    assert (len(dataset), dataset.scheme.name) == (4, "ibug-68")
    for face in dataset.faces:
        gaps = shapes.as_complex(model.locate(face.read(), face.box).points - face.points)
        assert np.abs(gaps).mean() < 0.25 * (face.box[2] - face.box[0])


def test_bodies_are_not_taken_for_faces(tmp_path, samples):
    labels = faces.write_coco(tmp_path, samples)
    document = json.loads(labels.read_text()) | {"categories": [BODY]}
    body = {"id": 9, "image_id": 0, "category_id": 1, "keypoints": [9, 9, 2, 1, 90, 2, 90, 90, 2]}
    labels.write_text(json.dumps(document | {"annotations": [body, *document["annotations"]]}))
    assert_loads(labels, samples)
    labels.write_text(json.dumps(document | {"annotations": [body]}))
    with pytest.raises(DatasetError, match="of bodies, not faces"):
        load_dataset(labels)


def test_cvats_subsets_keep_their_own_pictures(tmp_path, samples):
    subsets = {"Train": samples[:2], "my_val": samples[2:]}  # both have a face0.png
    (tmp_path / "annotations").mkdir()
    for subset, own in subsets.items():
        labels = faces.write_coco(tmp_path / "images" / subset, own)
        labels.rename(tmp_path / "annotations" / f"person_keypoints_{subset}.json")
        if subset == "Train":
            assert_loads(tmp_path, own)
    for subset, own in subsets.items():
        assert_loads(tmp_path / "annotations" / f"person_keypoints_{subset}.json", own)
        assert_loads(tmp_path / "annotations" / f"person_keypoints_{subset}.json", own, images=tmp_path / "images")
    with pytest.raises(DatasetError, match=r"name one of annotations/person_keypoints_my_val\.json"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("table_moves", [False, True])
@pytest.mark.parametrize("below", ["", "may/camera 1"])
def test_images_names_the_pictures_of_a_pts_folder(tmp_path, samples, below, table_moves):
    labels = faces.write_pts(tmp_path / "points", samples)
    move(labels, "*.png", tmp_path / "shots" / below)
    if table_moves:
        move(labels, "boxes.csv", tmp_path / "shots")
    assert_loads(labels, samples, images=tmp_path / "shots")
    with pytest.raises(DatasetError, match="--images names their folder"):
        load_dataset(labels)
    with pytest.raises(DatasetError, match=r"^[^\n]*absent: no such folder[^\n]*$"):
        load_dataset(labels, images=tmp_path / "absent")


@pytest.mark.parametrize("frames", ["set/{}", "set/{}/images", "elsewhere/{}", "elsewhere/{}/frames"])
def test_each_video_of_300vw_keeps_its_own_frames(tmp_path, samples, frames):
    for video, own in (("001", samples[:2]), ("002", samples[2:])):
        labels = faces.write_pts(tmp_path / "set" / video / "annot", own)
        move(labels, "*.png", tmp_path / frames.format(video))
    images = tmp_path / "elsewhere" if "elsewhere" in frames else None
    assert_loads(tmp_path / "set", samples, images=images)
    if frames.endswith("images"):
        assert_loads(tmp_path / "set/002/annot", samples[2:])
    (tmp_path / frames.format("002") / "face1.png").unlink()
    with pytest.raises(DatasetError, match=r"002/annot/face1\.pts: its picture is missing"):
        load_dataset(tmp_path / "set", images=images)


def test_300vw_as_shipped_gives_a_command_that_unpacks_it(tmp_path, samples):
    shots, video = faces.write_pts(tmp_path / "shots", samples), tmp_path / "my set" / "001"
    (video / "annot").mkdir(parents=True)
    for at in range(len(samples)):
        shutil.copy(shots / f"face{at}.pts", video / "annot" / f"{at + 1:06}.pts")
    encode = [program("ffmpeg"), "-v", "error", "-i", shots / "face%d.png", "-c:v", "ffv1", video / "vid.avi"]
    subprocess.run(encode, check=True)
    with pytest.raises(DatasetError) as caught:
        load_dataset(video.parent)
    (fault,) = caught.value.faults
    subprocess.run(fault.partition(": run ")[2], shell=True, check=True, capture_output=True)
    for face, sample in zip(load_dataset(video.parent).faces, samples, strict=True):
        np.testing.assert_array_equal(face.read(), sample.gray)
        np.testing.assert_allclose(face.points, sample.points)


@pytest.mark.parametrize(
    ("ending", "content", "name"),
    [
        ("xml", '<?xml version="1.0"?>\n<annotations>\n <version>1.1</version></annotations>', "CVAT XML"),
        ("xml", "<annotation><filename>a.jpg</filename><object/></annotation>", "Pascal VOC"),
        ("xml", "<annotation><object><polygon><pt/></polygon></object></annotation>", "LabelMe XML"),
        ("json", '{"version": "5.4", "shapes": [{"points": [[1, 2]]}], "imagePath": "a.jpg"}', "LabelMe JSON"),
        ("json", '[{"annotations": [{"result": [{"from_name": "kp"}]}]}]', "Label Studio"),
        ("json", '{"a.jpg1": {"regions": [{"shape_attributes": {}}]}}', "VGG Image Annotator"),
        ("json", '{"info": {}, "categories": {"label": {}}, "items": []}', "Datumaro"),
        ("ljson", '{"landmarks": {}}', "Menpo"),
        ("txt", "0 0.5 0.5 0.2 0.3" + " 0.41 0.52 2" * 5 + "\n", "YOLO"),
    ],
)
def test_an_unread_format_is_named_with_the_way_out(tmp_path, ending, content, name):
    for stem in "ab":
        (tmp_path / f"{stem}.{ending}").write_text(content)
    for path in (tmp_path / f"a.{ending}", tmp_path):
        with pytest.raises(DatasetError, match=rf"(?i)^[^\n]*: {name}[^\n]* as COCO keypoints$"):
            load_dataset(path)
