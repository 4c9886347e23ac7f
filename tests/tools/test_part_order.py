"""`convert --check` on imglab files whose part names have no leading zeros, against dlib itself."""

import dlib
import numpy as np
import pytest

from fernmark_trainer import load_dataset
from fernmark_trainer.datasets.schemes import IBUG_68
from tests.support import faces
from tests.support.processes import fernmark, succeeded


def write_both(folder, count, seed):
    samples = [sample._replace(points=sample.points.round()) for sample in faces.synthetic_faces(count, seed=seed)]
    padded = faces.write_imglab(folder, samples)
    unpadded = padded.with_name("unpadded.xml")
    unpadded.write_text(padded.read_text().replace("name='0", "name='"))
    return {"padded": padded, "unpadded": unpadded}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_both(tmp_path_factory.mktemp("imglab"), 20, seed=1)


@pytest.mark.parametrize("trained_on", ["unpadded", "padded"])
def test_the_checked_error_is_dlibs_own(labels, tmp_path, trained_on):
    options, predictor = dlib.shape_predictor_training_options(), tmp_path / "p.dat"
    options.cascade_depth, options.num_trees_per_cascade_level = 3, 10
    options.tree_depth, options.oversampling_amount = 2, 4
    dlib.train_shape_predictor(str(write_both(tmp_path, 30, seed=0)[trained_on]), str(predictor), options)
    pixels = dlib.test_shape_predictor(str(labels[trained_on]), str(predictor))
    points = np.array([face.points for face in load_dataset(labels["padded"]).faces])
    if trained_on == "padded":
        unit = np.linalg.norm((points[:, 36:42] - points[:, 42:48]).mean(axis=1), axis=1).mean()
    else:
        unit = 0.45 * np.ptp(points[..., 0], axis=1).mean()
    for source, target in ((predictor, "once.fmk"), (tmp_path / "once.fmk", "twice.fmk")):
        table = succeeded(fernmark("convert", source, tmp_path / target, "--check", labels["unpadded"])).stdout
        assert float(table.splitlines()[1].split()[1]) == pytest.approx(100 * pixels / unit, rel=0.1), table


def test_training_takes_the_numbers_as_ibugs(labels):
    assert load_dataset(labels["unpadded"]).scheme == IBUG_68
