"""--csv, --events-csv and --fields."""

import dataclasses
import json
import os
import resource

import cv2
import numpy as np
import pandas as pd
import pytest

from edgeruntime import FernmarkError, Model
from edgeruntime.inference.face import Face
from edgeruntime.model.outputs import Output
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.jsonl import JsonLines
from edgeruntime.sinks.lines import LinesFile
from edgeruntime.sinks.tables import EventTable, FaceTable
from tests.support.processes import fernmark, numpy_alone, refusal, results, succeeded, y4m
from tests.support.random_models import random_model, with_more_cascades

DEMO = "track", "--source=demo", "--size=320x240", "--backend=numpy", "--max-frames=3"


def flat(face):
    """A face of the JSON, under the documented names of the columns. Nulls are left out."""
    cells = {name: face[name] for name in ("confidence", "mouth_open", "closed_share")}
    cells |= zip(("box_x0", "box_y0", "box_x1", "box_y1"), face["box"], strict=True)
    cells |= zip(("eye_open_left", "eye_open_right"), face["eyes_open"] or (), strict=False)
    for index, (x, y) in enumerate(face["points"]):
        cells |= {f"x_{index}": x, f"y_{index}": y}
        cells |= {f"{name}_{index}": face[name][index] for name in ("sigma", "occlusion")}
    for side, (x, y) in zip(("left", "right"), face["irises"] or (), strict=False):
        cells |= {f"iris_{side}_x": x, f"iris_{side}_y": y}
    for field in ("pose", "gaze", "expressions", "attributes"):
        cells |= {f"{field.removesuffix('s')}_{name}": value for name, value in (face[field] or {}).items()}
    return {name: value for name, value in cells.items() if value is not None}


def measures(row):
    return row.drop(["frame", "time", "unix_time", "id", "events"]).dropna().to_dict()


def test_pandas_loads_two_people_with_the_right_types_and_agrees_with_the_json(hopper, tmp_path):
    face = hopper[60:400:2, 100:420:2]
    pair = np.hstack([face, face[:, ::-1]])
    frames = [np.roll(pair, shift, 0) for shift in range(6)] + [np.zeros_like(pair)] * 12
    (tmp_path / "two.y4m").write_bytes(y4m(frames, fps=2))
    words = "--source=two.y4m", "--csv=faces.csv", "--events-csv=events.csv", "--stdout"
    lines = results(fernmark("track", *words, cwd=tmp_path, env=numpy_alone(tmp_path)))

    table = pd.read_csv(tmp_path / "faces.csv")
    assert table["id"].tolist() == [1, 2] * 6
    kinds = {name: dtype.kind for name, dtype in table.dtypes.items() if dtype.kind != "f"}
    assert kinds == {"frame": "i", "id": "i", "events": "O"}
    assert table["events"].fillna("").tolist()[:4] == ["arrived", "arrived", "", ""]
    assert table.loc[:, "x_0":"x_67"].shape == (12, 68)
    expected = [(line, face) for line in lines for face in line["faces"]]
    for (_, row), (line, face) in zip(table.iterrows(), expected, strict=True):
        assert (row["frame"], row["time"], row["id"]) == (line["frame"], line["time"], face["id"])
        assert measures(row) == pytest.approx(flat(face), abs=1e-9)

    events = [row.dropna().to_dict() for _, row in pd.read_csv(tmp_path / "events.csv").iterrows()]
    assert events == [{"frame": line["frame"], **event} for line in lines for event in line["events"]]
    assert [event["type"] for event in events].count("left") == 2


def test_a_models_own_outputs_get_columns_and_a_covered_eye_an_empty_cell(hopper, tmp_path):
    data = with_more_cascades(random_model())
    model = Model(
        dataclasses.replace(data, outputs=(Output("jawOpen", "extra", "jawOpen"), *data.outputs[1:])), "numpy"
    )
    face = model.locate(hopper, (150, 100, 350, 330))
    face.id, face.eyes_open, face.irises = 4, (np.nan, 0.5), np.array([[1.0, 2], [3, 4]])
    face.gaze = {"yaw": -5.0, "pitch": 6.0}
    sink = LinesFile(tmp_path / "out.csv", FaceTable(model))
    sink.send(Report(0, 0, 1, 1, [face]))
    sink.close()
    cells = measures(pd.read_csv(tmp_path / "out.csv").iloc[0])
    assert cells == pytest.approx(flat(face.to_dict()), abs=1e-9)
    assert {"expression_jawOpen", "attribute_left", "eye_open_right", "gaze_yaw", "iris_right_y"} <= cells.keys()
    assert "eye_open_left" not in cells


def test_fields_choose_what_is_written(hopper, tmp_path):
    (face,) = results(fernmark(*DEMO, "--fields", "Pose, id,pose"))[0]["faces"]
    assert list(face) == ["pose", "id"]
    printed = succeeded(fernmark(*DEMO, "--fields=mouth-open", "--csv=-")).stdout.splitlines()
    assert (printed[0], len(printed)) == ("frame,time,unix_time,id,events,mouth_open", 4)
    cv2.imwrite(str(tmp_path / "me.png"), hopper[::2, ::2])
    assert list(results(fernmark("detect", tmp_path, "--fields=box"))[0]["faces"][0]) == ["box"]
    for fields in ("pose,nose", ","):
        assert "--fields must be some of id,box," in refusal(fernmark(*DEMO, "--fields", fields))


def test_file_names_stay_text_and_still_name_their_files(hopper, tmp_path):
    names = ["=1+1.png", "-2.png", "@a.png", "1e5", 'Zoë, "Z".png', "two\nlines.png", "001.png"]
    for name in names:
        cv2.imencode(".png", hopper[::3, ::3])[1].tofile(tmp_path / name)
    assert succeeded(fernmark("detect", "--csv=out.csv", "--fields=box", "--", *names, cwd=tmp_path)).stdout == ""
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["image", "face", "box_x0", "box_y0", "box_x1", "box_y1"]
    assert table["image"].tolist() == [f"./{name}" for name in names[:4]] + names[4:]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def arrival(path, *cap, count=1):
    sink = LinesFile(path, EventTable(), *cap)
    for index in range(count):
        sink.send(Report(index, 2.0, 1, 1, [], 1000.0, events=[{"type": "arrived", "id": 1, "time": 1.5}]))
    sink.close()


HEADER, ROW = "frame,unix_time,time,id,type,duration,eye", "0,999.500,1.5,1,arrived,,"


@pytest.mark.parametrize("before", ["", "\n", f"{HEADER}\n", "\ufeff" + '"' + HEADER.replace(",", '","') + '"\r\n'])
def test_a_table_is_added_to_under_one_header(before, tmp_path):
    (tmp_path / "out").write_bytes(before.encode())
    arrival(tmp_path / "out")
    arrival(tmp_path / "out")
    assert (tmp_path / "out").read_text("utf-8-sig").replace('"', "").split() == [HEADER, ROW, ROW]


@pytest.mark.parametrize("before", ["name,age\nAda,36\n", f"{HEADER},notes\n", HEADER.replace(",", ";")])
def test_another_table_is_left_as_it_is(before, tmp_path):
    (tmp_path / "out").write_text(before)
    with pytest.raises(FernmarkError, match="same columns"):
        arrival(tmp_path / "out")
    assert (tmp_path / "out").read_text() == before


def test_every_part_of_a_table_has_the_header_even_without_rows(tmp_path):
    arrival(tmp_path / "out", lambda: 200, count=30)
    arrival(tmp_path / "empty", count=0)
    parts = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert sorted(parts) == ["empty", "out", "out.1", "out.2"]
    assert all(text.startswith(HEADER) and text.count(HEADER) == 1 and len(text) <= 200 for text in parts.values())


def test_a_table_shares_no_file_and_no_standard_output(tmp_path):
    for words in (["--csv=a", "--jsonl=./a"], ["--csv=a", "--events-csv=a.1"]):
        assert "the same file" in refusal(fernmark(*DEMO, *words, cwd=tmp_path))
    assert "standard output to itself" in refusal(fernmark(*DEMO, "--csv=-", "--stdout", cwd=tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flag", ["--csv", "--jsonl"])
def test_a_full_disk_leaves_whole_lines_and_is_an_error(flag, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    done = fernmark(*DEMO, "--max-frames=20", flag, tmp_path / "out", preexec_fn=limit)
    text = (tmp_path / "out").read_text()
    kept = len(text.splitlines()) - (flag == "--csv")
    assert (done.returncode, text[-1]) == (1, "\n")
    assert f"{20 - kept} lines were not written" in done.stderr


def test_a_recordings_lines_go_to_a_file_in_few_writes(tmp_path, monkeypatch):
    writes, write = [], os.write
    monkeypatch.setattr(os, "write", lambda *words: writes.append(0) or write(*words))
    sink = LinesFile(tmp_path / "out", JsonLines(["id"]), batch=True)
    for index in range(1000):
        sink.send(Report(index, 0, 1, 1, [Face(np.zeros((1, 2)))]))
    sink.close()
    assert [json.loads(line)["frame"] for line in (tmp_path / "out").read_text().splitlines()] == list(range(1000))
    assert len(writes) < 50


def test_a_service_may_write_where_its_tables_are(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
    words = "--print", "--source=demo", "--csv=a/faces.csv", "--events-csv=b/events.csv", "--fields=id,pose"
    unit = succeeded(fernmark("install-service", *words, cwd=tmp_path)).stdout
    assert f"ReadWritePaths={tmp_path}/a\nReadWritePaths={tmp_path}/b\n" in unit
    assert "--fields=id,pose" in unit
