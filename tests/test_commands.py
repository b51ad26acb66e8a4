import inspect
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

import facedl
from facedl.cli import common, main

NAMES = ["Ann", "Jos\u00e9", "[red]Cy", "Di", "Ed", "Flo"]
FACES = facedl.datasets.make_faces(len(NAMES) + 1, 7)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder of crops, a model of them, and a newcomer's crops."""
    folder = tmp_path_factory.mktemp("home")
    for index, (image, label) in enumerate(zip(FACES.images, FACES.labels, strict=True)):
        person = folder / "faces" / NAMES[label] if label < len(NAMES) else folder / "new"
        person.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(person / f"{index % 7}.png")
    facedl.save(facedl.train(folder / "faces").model, folder / "m")
    return folder


@pytest.fixture
def run(home, tmp_path, monkeypatch, capsys):
    """Run a command in a copy of that folder, and return what it printed."""
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))

    def run(command, *more, code=0):
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), *map(str, more)])
        printed = capsys.readouterr()
        assert stop.value.code == code, printed.err
        return json.loads(printed.out) if "--json" in command else printed

    return run


def people(run, model="m"):
    return {person["name"]: person["images"] for person in run(f"info {model} --json")["people"]}


def test_train_says_what_it_saw_and_what_it_left_out(run):
    Path("faces/Ann/notes.txt").write_text("hello")
    Image.new("L", (32, 32)).save("faces/Ann/black.png")
    Path("faces/Di/0.png").rename("faces/Ann/stray.png")
    out, err = run("train faces -o new.facedl")
    assert "Saw crops: 6 people, 42 images" in out
    assert f"accuracy: {facedl.load('new.facedl').loo_accuracy:.1%}" in out
    assert [str(Path("faces/Ann/stray.png")), "Ann", "Di"] in map(str.split, out.splitlines())
    assert "notes.txt: not an image" in err
    assert "black.png: it is blank" in err


def test_a_damaged_image_costs_the_exit_code_and_nothing_else(run):
    Path("faces/Ann/bad.png").write_bytes(b"\x89PNG")
    assert "bad.png is damaged" in run("train faces -o a --method crc", code=1).err
    assert sum(people(run, "a").values()) == 42
    assert run("train faces -o a --method crc --skip-damaged --json")["unreadable"]
    found = run("identify m faces/Ann/bad.png absent.png faces/Di/1.png --json", code=1)
    assert [face["best"] for face in found] == ["Di"]
    assert "Enrolled 7 images" in run("enroll m Gus new faces/Ann/bad.png", code=1).out


def test_options_reach_the_method_and_the_reader(run):
    summary = run("train faces -o a --method SRC --option lam=0.5 --size 16x12 --seed 3 --json")
    assert (summary["method"], summary["image_shape"]) == ("src", [16, 12])
    assert summary["options"].items() >= {"lam": 0.5, "seed": 3}.items()
    assert run("identify a faces/Ed/0.png --json")[0]["best"] == "Ed"
    assert "full refit" in run("enroll a Gus new").err


def test_the_reader_flags_are_the_keywords_of_load_dataset():
    keywords = inspect.signature(facedl.load_dataset).parameters.keys() - {"path", "progress"}
    assert keywords == common._READER_FLAGS.keys()


def test_identify_gives_one_entry_a_face(run):
    Image.new("L", (40, 50), 9).save("blank.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)).save("noise.png")
    known, blank, noise = run("identify m faces/Ed/0.png blank.png noise.png --json")
    assert list(known) == ["file", "box", "best", "score", "accepted"]
    assert (known["best"], known["box"], known["accepted"]) == ("Ed", [0, 0, 32, 32], True)
    assert (blank["best"], blank["accepted"], noise["accepted"]) == (None, False, False)
    table = run("identify m noise.png blank.png faces/[red]Cy/0.png --annotate out").out
    assert [line.split()[1] for line in table.splitlines()[2:]] == ["unknown", "unknown", "[red]Cy"]
    assert "None" not in table
    assert len(list(Path("out").iterdir())) == 3


def test_enroll_and_remove_take_either_unicode_form(run):
    run("enroll m Gus new")
    assert run("identify m new/0.png --json")[0]["best"] == "Gus"
    run("enroll m Jose\u0301 faces/Jos\u00e9/0.png")
    assert people(run) == dict.fromkeys([*NAMES, "Gus"], 7) | {"Jos\u00e9": 8}
    assert "did you mean 'Jos\u00e9'" in run("remove m Jose", code=1).err
    run("remove m Jose\u0301")
    assert "Jos\u00e9" not in people(run)


def test_numbered_people_go_by_their_numbers(run):
    labels = FACES.labels[:21].astype(np.uint8) + 1
    scipy.io.savemat("a.mat", {"x": FACES.images[:21].transpose(1, 2, 0), "gnd": labels})
    run("train a.mat -o a --method crc")
    run("remove a 2")
    run("enroll a 300 new")
    assert people(run, "a") == {1: 7, 3: 7, 300: 7}
    assert "give a number" in run("enroll a Gus new", code=1).err


def test_a_model_of_vectors_says_that_it_reads_no_images(run):
    np.savez("a.npz", X=np.random.default_rng(0).random((12, 7)), y=np.arange(12) // 4)
    assert run("train a.npz -o a --json")["input"] == "vectors"
    assert "feature vectors" in run("identify a new/0.png", code=1).err


def test_a_name_cannot_drive_the_terminal(run):
    out = run("enroll m", "\x1b[2J\n[/b]\u202e", "new").out + run("info m").out
    assert out.count(r"\x1b[2J\n[/b]\u202e") == 2
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent -o absent/m", "cannot be written"),  # before the data are looked at
        ("train faces -o new/0.png", "is not a model"),
        ("train absent -o m", "does not exist"),
        ("train faces -o m --method best", "there is no method"),
        ("train faces -o m --option atoms=3", "no option 'atoms'"),
        ("train faces -o m --option mirror", "KEY=VALUE"),
        ("train faces -o m --kind film", "kind must be"),
        ("train faces -o m --variable X", "does not apply"),
        ("identify new/0.png new/1.png", "not a facedl model"),
        ("identify m new --false-accept-rate 5", "below 1"),
        ("identify m new --kind photos", "takes ready crops"),
        ("identify m new --scheduler nonsense://", "no Dask scheduler"),
        ("enroll m Gus absent.png", "does not exist"),
        ("enroll absent Gus new", "does not exist"),
        ("remove m Gus", "not in the model"),
        ("info faces", "not a file"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(run, command, message):
    before = Path("m").read_bytes()
    out, err = run(command, code=1)
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("error: ")
    assert message in err
    assert Path("m").read_bytes() == before


def test_wrong_usage_and_ctrl_c_have_their_own_codes(run, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    run("train faces", code=2)
    monkeypatch.setattr(facedl, "load", interrupt, raising=False)
    assert "Traceback" not in run("info m", code=130).err


def test_two_enroll_commands_at_once_lose_neither_person(run):
    command = [sys.executable, "-m", "facedl", "enroll", "m"]
    both = [subprocess.Popen([*command, name, "new"]) for name in ("Gus", "Hal")]
    assert [process.wait() for process in both] == [0, 0]
    assert {"Gus", "Hal"} < people(run).keys()


def loaded_by(*arguments):
    code = "import sys, atexit; from facedl.cli import main; "
    code += "atexit.register(lambda: print(*sys.modules)); main(sys.argv[1:])"
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], encoding="utf-8")
    return set(output.splitlines()[-1].split())


def test_a_command_loads_only_what_it_needs(run):
    assert not loaded_by("--help") & {"numba", "sklearn", "scipy"}
    assert not loaded_by("identify", "m", "new/0.png") & {"cv2", "pooch", "filelock", "sklearn"}


def test_executors_give_the_local_results_even_when_a_worker_dies(run, dask_client, tmp_path):
    marker = tmp_path / "died"

    class Fatal(facedl.Model):
        def identify(self, *arguments, **keywords):
            if not marker.exists():
                marker.touch()
                os._exit(1)
            return super().identify(*arguments, **keywords)

    model, command = facedl.load("m"), "identify m faces new absent.png --json"
    local = facedl.identify_files(model, ["faces", "new"])
    with ThreadPoolExecutor(2) as pool:
        assert facedl.identify_files(model, ["faces", "new"], executor=pool) == local
    cluster, executor = dask_client.cluster, dask_client.get_executor()
    assert run(command, "--scheduler", cluster.scheduler_address, code=1) == run(command, code=1)
    fatal = Fatal(**model.__getstate__())
    assert facedl.identify_files(fatal, ["faces", "new"], executor=executor) == local
    assert marker.exists()
    assert not any(name.startswith("facedl") for name in cluster.scheduler.worker_plugins)


def test_eight_photos_a_person_name_the_rest(run, real_data, monkeypatch):
    monkeypatch.setenv("FACEDL_DETECTOR", str(real_data / "face_detection_yunet_2023mar.onnx"))
    folders = sorted((real_data / "lfw86_photos").iterdir())
    listed = [
        f"{file},{folder.name}" for folder in folders for file in sorted(folder.iterdir())[:8]
    ]
    Path("train.csv").write_text("\n".join(listed))
    assert "Saw photos: 86 people, 688 images" in run("train train.csv -o a").out
    assert Path("a").stat().st_size < 25e6 * 688 / 800
    probes = [file for folder in folders for file in sorted(folder.iterdir())[8:]]
    largest = {face["file"]: face["best"] for face in run("identify a --json", *probes)[::-1]}
    assert np.mean([largest[str(file)] == file.parent.name for file in probes]) >= 0.92


def test_slips_in_enrolling_are_caught(run):
    assert "the model has 'Ann'" in run("enroll m ann new", code=1).err
    assert "give the person's name" in run("enroll m new/0.png new/1.png", code=1).err
    assert "a new person" in run("enroll m Gus new").out
    suspects = run("enroll m Ann faces/Di/0.png --json")["suspects"]
    assert [suspect["looks_like"] for suspect in suspects] == ["Di"]
    assert "add more of Hal" in run("enroll m Hal new/0.png").err
    assert "also knew Gus, Hal" in run("train faces -o m").err


@pytest.mark.parametrize("keywords", [{"options": {"n_atoms": 3}}, {"atoms": 3}])
def test_train_refuses_an_unknown_keyword_before_reading(keywords):
    with pytest.raises(facedl.FacedlError, match="must be one of"):
        facedl.train("absent", **keywords)
