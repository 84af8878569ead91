import hashlib
import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import recordings
from recordings import load, noisy, save, speech

from unbabble import UnbabbleError, jobs
from unbabble.cli import main
from unbabble.jobs import Options, batch, ledger


def listing(folder):
    return [name for name in recordings.listing(folder) if name != ledger.NAME]


def contents(folder):
    files = [name for name in listing(folder) if (folder / name).is_file()]
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in files}


@pytest.fixture
def takes(tmp_path):
    for k in range(12):
        save(tmp_path / f"takes/day {k % 2}/{k}.wav", noisy(1, seed=k))
    return tmp_path / "takes"


def test_the_tree_is_mirrored_and_a_bad_file_stops_nothing(tmp_path, takes, capsys):
    expected = listing(takes)
    (takes / "day 0/broken.wav").write_text("not sound")
    for other in ("notes.txt", "LICENSE", "._0.wav"):
        (takes / other).write_text("not a recording")
    assert main(["extract", str(takes), "-o", str(tmp_path / "out"), "--jobs", "3"]) == 1
    printed = capsys.readouterr()
    assert "12 done, 1 failed" in printed.out
    assert "2 other file(s) were left out" in printed.out
    assert "broken.wav is not sound" in printed.err
    assert listing(tmp_path / "out") == expected
    alone = jobs.extract_file(takes / "day 1/3.wav", tmp_path / "alone.wav").paths()[0]
    assert alone.read_bytes() == (tmp_path / "out/day 1/3.wav").read_bytes()


def test_running_again_does_only_what_is_missing(tmp_path, takes):
    def cancel(stage, share):
        if share > 0.2:
            raise jobs.Cancelled

    out, options = (
        takes / "clean",
        Options(residual=True),
    )  # inside the input, where it must not be taken for more input
    with pytest.raises(jobs.Cancelled):
        jobs.run_folder("extract", takes, out, jobs=1, options=options, progress=cancel)
    (out / "day 0/0.wav").unlink()  # as if killed between a job's two files
    times = {name: (out / name).stat().st_mtime_ns for name in contents(out)}
    report = jobs.run_folder("extract", takes, out, options=options)
    assert (len(report.skipped), len(report.done), report.failed) == (len(times) // 2, 12 - len(times) // 2, {})
    assert 0 < len(report.skipped) < 11
    assert len(contents(out)) == 24
    assert times == {name: (out / name).stat().st_mtime_ns for name in times}
    assert len(jobs.run_folder("extract", takes, out, strength=0, options=Options(force=True)).done) == 12


def steady(path, level):
    return save(path, np.full(100, level / 16))


def copies(folder, output, **options):
    return jobs.run_folder("extract", folder, output, strength=0, options=Options(**options))


def levels(folder):
    return {name: round(16 * load(folder / name).mean()) for name in contents(folder)}


@pytest.mark.parametrize("name", ["t.wav", "t.residual.wav"])
def test_an_original_in_an_output_folder_among_the_inputs_is_never_replaced(tmp_path, name):
    steady(tmp_path / "t.wav", 1), steady(tmp_path / "u.wav", 2), steady(tmp_path / "day2" / name, 3)
    for _ in range(2):
        report = copies(tmp_path, tmp_path / "day2", force=True, residual=True)
        assert "never overwritten" in report.failed[tmp_path / "t.wav"]
        assert (len(report.done), report.ignored) == (1, [tmp_path / "day2" / name])
        assert levels(tmp_path / "day2") == {name: 3, "u.wav": 2, "u.residual.wav": 0}


@pytest.mark.parametrize("kind", ["voice", "linked input", "linked output", "hard link"])
def test_no_output_replaces_any_input_of_the_run(tmp_path, kind):
    steady(tmp_path / "in/a.wav", 1)
    output, other = tmp_path / "out/a.wav", tmp_path / "in/b.wav"
    before = save(other if kind == "linked output" else output, speech(7)).read_bytes()
    output.parent.mkdir(exist_ok=True)
    links = {"linked input": other.symlink_to, "hard link": other.hardlink_to}
    links.get(kind, lambda _: kind == "voice" or output.symlink_to(other))(output)
    voices = [output] if kind == "voice" else []
    report = jobs.run_folder("extract", other.parent, output.parent, voices=voices, options=Options(force=True))
    assert "never overwritten" in report.failed[tmp_path / "in/a.wav"]
    assert output.read_bytes() == before


def test_a_rerun_skips_only_what_it_made_from_this_very_recording(tmp_path):
    card, done = tmp_path / "card", tmp_path / "done"
    first = steady(card / "ZOOM0001.wav", 1).stat()
    steady(card / "a.au", 3)
    copies(card, done)
    os.utime(steady(card / "ZOOM0001.wav", 2), ns=(first.st_atime_ns, first.st_mtime_ns))  # a recorder with no clock
    steady(card / "a.wav", 4)
    report = copies(card, done)
    assert report.skipped == [card / "a.au"]
    assert [each.findings[-1].kind for each in report.done] == ["renamed"] * 2
    expected = {"ZOOM0001.wav": 1, "ZOOM0001.2.wav": 2, "a.wav": 3, "a.2.wav": 4}
    assert levels(done) == expected
    assert len(copies(card, done, force=True).done) == 3
    steady(card / "ZOOM0001.wav", 1)  # the first card again, copied anew
    assert len(copies(card, done).skipped) == 3
    assert levels(done) == expected


def test_a_result_of_unknown_origin_is_checked_and_never_taken_on_trust(tmp_path):
    steady(tmp_path / "in/a.wav", 1), steady(tmp_path / "in/b.wav", 2)
    copies(tmp_path / "in", tmp_path / "out")
    (tmp_path / "out" / ledger.NAME).write_text('{"job": "ext')
    steady(tmp_path / "out/b.wav", 3)
    report = copies(tmp_path / "in", tmp_path / "out")
    assert "not made from this recording" in report.failed[tmp_path / "in/b.wav"]
    assert copies(tmp_path / "in", tmp_path / "out").skipped == [tmp_path / "in/a.wav"]
    assert levels(tmp_path / "out") == {"a.wav": 1, "b.wav": 3}


def test_several_files_are_cleaned_each_alone_and_none_replaces_another(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = [str(steady(Path(name), k + 1)) for k, name in enumerate(["x/t.wav", "y/t.wav", "x/t.clean.wav"])]
    assert main(["extract", *files, "--strength", "0", "-o", "out"]) == 0
    assert levels(tmp_path / "out") == {"t.wav": 1, "t.2.wav": 2, "t.clean.wav": 3}
    assert main(["extract", *files, "--strength", "0", "--force"]) == 1
    assert "t.clean.wav is an input" in capsys.readouterr().err
    assert levels(tmp_path / "x") == {"t.wav": 1, "t.clean.wav": 3, "t.clean.clean.wav": 3}
    assert levels(tmp_path / "y") == {"t.wav": 2, "t.clean.wav": 2}


@pytest.mark.parametrize("options", [Options(), Options(format="wav"), Options(format="flac", residual=True)])
def test_two_inputs_never_share_an_output(tmp_path, options):
    names = ["a.wav", "A.WAV", "a.flac", "a.au", "a.au.wav", "a", "a.residual.wav", "a.flac.wav"]
    for k, name in enumerate(names):
        save(tmp_path / "in" / name, np.full(100, (k + 1) / 16))
    report = jobs.run_folder("extract", tmp_path / "in", tmp_path / "out", strength=0, options=options)
    assert not report.failed
    assert len({name.casefold() for name in listing(tmp_path / "out")}) == len(names) * (1 + options.residual)
    assert all(load(each.paths()[0]).mean() == load(each.inputs[0]).mean() for each in report.done)


def test_separate_takes_a_folder(tmp_path):
    save(tmp_path / "in/x/table.wav", [[1, 0.5], [0.4, 1]] @ np.stack([speech(3), speech(3, "second")]))
    (tmp_path / "in/broken.wav").write_text("not sound")
    report = jobs.run_folder("separate", tmp_path / "in", tmp_path / "out", speakers=2)
    assert listing(tmp_path / "out") == ["x", "x/table.voice-1.wav", "x/table.voice-2.wav"]
    assert [path.name for path in report.failed] == ["broken.wav"]
    assert len(jobs.run_folder("separate", tmp_path / "in", tmp_path / "out").skipped) == 1


@pytest.mark.parametrize(
    ("output", "settings", "cause"),
    [
        ("takes", {}, "holds the inputs"),
        ("out.wav", {}, "give a folder"),
        ("out", {"jobs": 0}, "from 1 up"),
        ("out", {"strength": 2}, "strength"),
        ("out", {"method": "magic"}, "no method"),
        ("out", {"voices": ["none.voice"]}, "voice file"),
        ("out", {"options": Options(format="xyz")}, "end its name"),
        ("out", {"options": Options(plot=Path("a.png"))}, "one recording"),
    ],
)
def test_a_mistake_that_concerns_every_file_is_refused_once(tmp_path, takes, output, settings, cause):
    with pytest.raises(UnbabbleError, match=cause):
        jobs.run_folder("extract", takes, tmp_path / output, **settings)
    assert not (tmp_path / "out").exists()


def test_a_cluster_that_loses_a_worker_gives_what_a_local_run_gives(tmp_path, takes):
    distributed = pytest.importorskip("distributed")
    voices = [save(tmp_path / "me.wav", speech(7, "first_enrol"))]
    jobs.run_folder("extract", takes, tmp_path / "local", voices=voices)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        batch.dask_executor(cluster.scheduler_address) as executor,
    ):
        killed = []

        def kill_a_busy_worker(stage, share):
            busy = [each.address for each in list(cluster.scheduler.workers.values()) if each.processing]
            if share and busy and not killed:
                killed.append(next(each.pid for each in cluster.workers.values() if each.worker_address == busy[0]))
                os.kill(killed[0], signal.SIGKILL)

        report = jobs.run_folder(
            "extract", takes, tmp_path / "out", voices=voices, executor=executor, progress=kill_a_busy_worker
        )
        arguments = ["extract", str(takes), "-o", str(tmp_path / "copies"), "--strength", "0"]
        assert main([*arguments, "--scheduler", cluster.scheduler_address]) == 0
    assert killed
    assert (len(report.done), report.failed) == (12, {})
    assert contents(tmp_path / "out") == contents(tmp_path / "local")
    assert listing(tmp_path / "copies") == listing(takes)


def test_a_scheduler_that_does_not_answer_is_explained(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(batch, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(UnbabbleError, match="no Dask scheduler answers"), batch.dask_executor(address):
            pass
