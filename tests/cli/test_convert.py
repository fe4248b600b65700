import subprocess
import sys

from inputs.benchmark_folders import nwpu_crowd, shanghaitech
from support.ink import save_squares
from typer.testing import CliRunner

from roughcount.cli.main import app
from roughcount.inputs import conversion


def run(*arguments):
    return CliRunner().invoke(app, ["convert", *map(str, arguments)])


def test_tables_go_to_standard_output_and_notes_to_standard_error(tmp_path):
    result = run(nwpu_crowd(tmp_path / "data"), "--output", tmp_path / "[out]", "--noise", 0.05)
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        f"{tmp_path / '[out]/train.csv'}: 2 photos, 2 guesses",
        f"{tmp_path / '[out]/val.csv'}: 2 photos, 2 exact counts",
    ]
    assert "withholds its test labels" in result.stderr


def test_every_option_reaches_the_library(tmp_path):
    data = shanghaitech(tmp_path / "data")
    options = {"tile": 32, "stride": 16, "noise": 0.5, "bias": 0.9, "guesses": 10, "seed": 3}
    conversion.convert(data, tmp_path / "library", **options)
    conversion.convert(data, tmp_path / "command")
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert run(data, "--output", tmp_path / "command", "--overwrite", *flags).exit_code == 0
    tables = [(tmp_path / name / "train.csv").read_text() for name in ("library", "command")]
    assert tables[0] == tables[1]


def test_annotations_take_their_own_options(tmp_path):
    for name in "ab":
        save_squares(tmp_path / f"elsewhere/{name}.png", 1)
    (tmp_path / "dots.csv").write_text("image,x,y,label\na.png,5,5,x\na.png,6,6,y\na.png,7,7,z\n")
    flags = ["--class=x", "--class=y", "--merge", "--unmarked-empty", "--tile=400"]
    photos = ["--photos", tmp_path / "elsewhere"]
    assert run(tmp_path / "dots.csv", "-o", tmp_path, *flags, *photos).exit_code == 0
    assert (tmp_path / "train.csv").read_text().splitlines()[1:] == [
        'elsewhere/a.png,2,0,0,320,192,yes,all,"[[5,5],[6,6]]"',
        "elsewhere/b.png,0,0,0,320,192,yes,all,[]",
    ]


def test_a_wrong_folder_gets_a_message_and_status_2(tmp_path):
    program = [sys.executable, "-c", "from roughcount.cli.main import main; main()"]
    arguments = ["convert", tmp_path, "--output", tmp_path / "out"]
    result = subprocess.run([*program, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "not a benchmark folder" in result.stderr
    assert "Traceback" not in result.stderr
