import json
import re
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeruntime import FernmarkError
from edgeruntime.api.model import data_of
from edgeruntime.model.scheme import Scheme
from fernmark_trainer import DatasetError, load_dataset
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets.scheme_choice import asymmetry, infer_mirror
from fernmark_trainer.datasets.schemes import IBUG_68
from tests.support import faces

WRITERS = {
    "pts": faces.write_pts,
    "imglab": faces.write_imglab,
    "coco": faces.write_coco,
    "wflw": faces.write_wflw,
    "cofw": faces.write_cofw,
    "cofw-7.3": lambda *arguments: faces.write_cofw(*arguments, hdf5=True),
}


@pytest.fixture(scope="module")
def samples():
    return faces.synthetic_faces(3)


def assert_loads(path, samples, **options):
    dataset = load_dataset(path, **options)
    for face, sample in zip(dataset.faces, samples, strict=True):
        np.testing.assert_allclose(face.points, sample.points, atol=1e-9)
        np.testing.assert_allclose(face.box, sample.box)
        np.testing.assert_array_equal(face.read(), sample.gray)
    return dataset


def rewrite(path, change):
    path.write_bytes(change(path.read_text()).encode())


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_faces(tmp_path, samples, name):
    dataset = assert_loads(WRITERS[name](tmp_path / "mes données 顔", samples), samples)
    assert dataset.scheme == IBUG_68
    expected = [sample.hidden.tolist() if name.startswith("co") else None for sample in samples]
    assert [None if face.hidden is None else face.hidden.tolist() for face in dataset.faces] == expected


def test_several_data_sets_and_nested_folders_in_one_call(tmp_path, samples):
    for folder in ("a/x", "a/y"):
        faces.write_pts(tmp_path / folder, samples)
    dataset = load_dataset(tmp_path / "a", faces.write_coco(tmp_path / "b", samples))
    assert [face.box for face in dataset.faces] == [sample.box for sample in samples] * 3


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


AS_SAVED = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n \n"),
    "title": lambda text: f"Labels of May 2024\n\n{text}",
    "upper case": str.upper,
    "no last newline": str.strip,
}
SPACED = AS_SAVED | {
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: re.sub(r"(?<=\d) ", ",", text),
    "commas and spaces": lambda text: re.sub(r"(?<=\d) ", ", ", text),
    "decimal commas": decimal_commas,
    "semicolons": lambda text: decimal_commas(re.sub(r"(?<=\d) ", ";", text)),
}
TABULAR = AS_SAVED | {
    "semicolons": lambda text: decimal_commas(text.replace(",", ";")),
    "tabs": lambda text: text.replace(",", "\t"),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "reversed columns": lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines()),
    "extra column and total": lambda text: text.replace("\n", ",note\n") + "Total,3\n",
    "full paths": lambda text: text.replace("face", "C:\\Users\\me\\face"),
    "no endings": lambda text: text.replace(".png", ""),
}


@pytest.mark.parametrize("change", SPACED)
@pytest.mark.parametrize("name", ["pts", "wflw"])
def test_spaced_text_as_people_save_it(tmp_path, samples, name, change):
    path = WRITERS[name](tmp_path, samples)
    rewrite(path / "face1.pts" if name == "pts" else path, SPACED[change])
    assert_loads(path, samples)


@pytest.mark.parametrize("change", TABULAR)
def test_boxes_as_people_save_them(tmp_path, samples, change):
    rewrite(faces.write_pts(tmp_path, samples) / "boxes.csv", TABULAR[change])
    assert_loads(tmp_path, samples)


def test_upper_case_endings_and_windows_paths(tmp_path, samples):
    labels = faces.write_imglab(tmp_path / "My Pictures", samples)
    (labels.parent / "face1.png").rename(labels.parent / "FACE1.PNG")
    moved = labels.rename(tmp_path / "LABELS.XML")
    assert_loads(moved, samples, images=labels.parent)
    rewrite(
        moved, lambda text: text.replace("face0", "my pictures\\face0").replace("'face", "'D:\\sets\\My Pictures\\face")
    )
    assert_loads(moved, samples)


def test_unpadded_part_names_are_in_the_order_of_their_numbers(tmp_path, samples):
    rewrite(labels := faces.write_imglab(tmp_path, samples), lambda text: text.replace("name='0", "name='"))
    assert_loads(labels, samples)


def test_a_declared_size_decides_about_exif_rotation_and_catches_a_resized_picture(tmp_path, samples):
    labels, exif = faces.write_imglab(tmp_path, samples), Image.Exif()
    rewrite(labels, lambda text: text.replace(".png'", ".png' width='220' height='200'"))
    exif[0x0112] = 6
    Image.fromarray(samples[0].gray).save(tmp_path / "face0.png", exif=exif)
    Image.fromarray(np.rot90(samples[1].gray)).save(tmp_path / "face1.png", exif=exif)
    dataset = assert_loads(labels, samples)
    cv2.imwrite(str(tmp_path / "face2.png"), samples[2].gray[::2, ::2])
    with pytest.raises(FernmarkError, match="labelled at"):
        dataset.faces[2].read()


def test_coco_visibility(tmp_path, samples):
    labels = faces.write_coco(tmp_path, samples)
    document = json.loads(labels.read_text())
    for annotation in document["annotations"]:
        annotation["keypoints"][2::3] = [1] * 68
    document["annotations"][0]["keypoints"][:3] = [0, 0, 0]
    labels.write_text(json.dumps(document))
    first = load_dataset(labels).faces[0]
    assert first.hidden is None
    assert np.isnan(first.points).any(axis=1).tolist() == [True] + [False] * 67


def test_all_faults_come_at_once_with_their_files(tmp_path):
    many = faces.synthetic_faces(7)
    faces.write_pts(tmp_path, many)
    (tmp_path / "face0.png").unlink()
    (tmp_path / "face1.pts").write_text(faces.pts_text(many[1].points[:67]))
    (tmp_path / "face2.pts").write_text(faces.pts_text(many[2].points * [1, np.nan]))
    rewrite(tmp_path / "face3.pts", lambda text: text[:300].rpartition("\n")[0])
    shutil.copy(tmp_path / "face4.png", tmp_path / "face4.jpg")
    rewrite(tmp_path / "boxes.csv", lambda text: text + "face5.png,1,2,30,40\n")
    with pytest.raises(DatasetError) as caught:
        load_dataset(tmp_path, tmp_path / "absent.xml")
    expected = [
        "face0.pts: its picture is missing",
        "face1.pts: 67 points",
        "face2.pts: line 4: 'nan'",
        "but n_points is 68",
        "face4.pts: both",
        "line 9: a second",
        "absent.xml: No such",
    ]
    assert len(caught.value.faults) == len(expected)
    assert [cause for cause in expected if cause not in str(caught.value)] == []


@pytest.mark.parametrize("name", ["a.xml", "a.json", "a.mat", "a.txt", "a.csv"])
@pytest.mark.parametrize("content", [b"", b"\x00\xff\xfe" * 99, b"[1]", b'{"images": 1}', b"<html/>"])
def test_foreign_files_get_one_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DatasetError, match=rf"^[^\n]*{name}: [^\n]*$"):
        load_dataset(tmp_path / name)


def test_mirror_pairs_are_inferred_only_from_a_symmetric_shape(model):
    mean = shapes.of_model(data_of(model))
    assert infer_mirror(mean * np.exp(0.1j)) == IBUG_68.mirror
    assert infer_mirror(shapes.mean_shape(mean[None, [0, 3, 8, 19, 30, 36]], Scheme("", 6))) == ()


def test_a_scheme_file(tmp_path):
    folder = faces.write_pts(tmp_path / "faces", faces.synthetic_faces(25, points=slice(36, 48)))
    scheme_file = tmp_path / "eyes.toml"
    scheme_file.write_text(
        "Left-Eye = [0, 1, 2, 3, 4, 5]\nright_eye = [9, 8, 7, 6, 11, 10]\n"
        "[outlines]\nlids = [[0, 1, 2, 3], [6, 7, 8, 9]]"
    )
    scheme = load_dataset(folder, scheme=scheme_file).scheme
    assert (scheme.name, scheme.mirror[:4], scheme.parts) == ("eyes", (9, 8, 7, 6), ("lids", "lids"))
    scheme_file.write_text('name = ""\npoints = "12"\n' + re.sub(r"\d+", r'"\g<0>"', scheme_file.read_text()))
    assert load_dataset(folder, scheme=scheme_file).scheme == scheme
    for text, cause in [
        ("mouth = [0, 1]\nMouth = [2, 3]", "mouth is set twice"),
        ("mirror = [[1, 12]]", "from 0 to 11"),
        ("mirror = [[0, 1], [1, 2]]", "does not pair"),
        ("eyes = []", "unknown key"),
        ("mirror = [[0, 6], [1, 2], [3, 10]]", "do not fit"),
    ]:
        scheme_file.write_text(text)
        with pytest.raises(FernmarkError, match=cause):
            load_dataset(folder, scheme=scheme_file)


@pytest.mark.parametrize(
    ("name", "scheme", "occlusion"),
    [
        ("ibug", "ibug-68", False),
        ("imglab", "ibug-68", False),
        ("coco-cofw29", "cofw-29", True),
        ("coco-wflw98", "wflw-98", False),
    ],
)
def test_real_samples(data, model, name, scheme, occlusion):
    dataset = load_dataset(data / "formats" / name)
    assert (dataset.scheme.name, dataset.faces[0].hidden is not None) == (scheme, occlusion)
    labels = shapes.as_complex(np.array([face.points for face in dataset.faces]))
    assert asymmetry(shapes.mean_shape(labels, Scheme("", len(labels[0]))), dataset.scheme.mirror) < 0.12
    misses = []
    for face, shape in zip(dataset.faces, labels, strict=True):
        fitted = shapes.as_complex(model.locate(face.read(), face.box or shapes.bounds(shape)).points)
        misses.append(abs(fitted[36:42].mean() - shape[list(dataset.scheme.left_eye)].mean()) / np.ptp(shape.real))
    assert np.median(misses) < 0.1  # the other eye is 0.4 away
