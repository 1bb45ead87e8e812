"""What an index says it saved, it saved; and what it dropped is nowhere."""

import resource
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from likewise import Index, Matcher
from tests.tiny import EXAMPLES, HEADLINES, run_python, write_rows


@pytest.fixture(scope="module")
def bi(trained):
    return Matcher.from_pretrained(trained("bi"))


def fields_of(index):
    return {hit.id: hit.fields for hit in index.search(["storm"])[0]}


@pytest.mark.parametrize("way", ["in memory", "writable", "command"])
def test_a_known_id_gets_its_new_fields(bi, cli, tmp_path, way):
    folder = tmp_path / "index"
    bi.index(["storm", "river"], ["a", "b"], [{"answer": "outdated"}, {"answer": "kept"}]).save(folder)
    if way == "command":
        file = write_rows(tmp_path / "new.csv", [["id", "text", "answer"], ["a", "storm", "new"]])
        assert "updated: 1" in cli("index", file, "-o", folder, "--add").err
    else:
        index = Index.load(folder, bi, writable=way == "writable")
        assert index.add(["storm"], ["a"], [{"answer": "new"}]) == ["a"]
        index.add(["river"], ["b"])
        index.save(folder)
    assert fields_of(Index.load(folder, bi)) == {"a": {"answer": "new"}, "b": {"answer": "kept"}}
    assert b"outdated" not in (folder / "rows.sqlite").read_bytes()


def test_an_open_index_follows_its_folder_to_other_rows_and_another_model(bi, trained, tmp_path):
    bi.index(["storm"], ["old"]).save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    Matcher.from_pretrained(trained("cross")).index(["river"], ["new"]).save(tmp_path / "index", overwrite=True)
    assert (list(fields_of(index)), index.matcher.scorer.kind) == (["new"], "cross-encoder")


@pytest.mark.parametrize("slow", ["search", "add"])
def test_a_slow_model_holds_up_no_other_reader_or_writer(trained, bi, tmp_path, monkeypatch, slow):
    bi.index(HEADLINES[:20]).save(tmp_path / "index")
    index, other = (Index.load(tmp_path / "index", writable=True) for _ in range(2))
    running, release, main = threading.Event(), threading.Event(), threading.current_thread()
    method = {"search": "run_head", "add": "run_encoder"}[slow]
    real = getattr(index.matcher.scorer.backend, method)

    def held(*inputs):
        if threading.current_thread() is not main:
            running.set()
            release.wait(60)
        return real(*inputs)

    monkeypatch.setattr(index.matcher.scorer.backend, method, held)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(getattr(index, slow), ["toy storm"])
        try:
            assert running.wait(60)
            probe = sqlite3.connect(tmp_path / "index/rows.sqlite", timeout=0)
            probe.executescript("BEGIN EXCLUSIVE; ROLLBACK;")
            assert index.rows.lock.acquire(blocking=False)
            index.rows.lock.release()
            other.remove(range(20))
        finally:
            release.set()
    assert job.result() == ([[]] if slow == "search" else [20])


KILLED_AS_IT_SAVES = """
import os, likewise.cli, likewise.storage.staging as staging
staging._swap = lambda *_: os._exit(9)
likewise.cli.main()
"""


def test_work_folders_are_private_and_outlive_no_removal(trained, cli, tmp_path):
    file = write_rows(tmp_path / "rows.csv", [["id", "text"], ["a", "confidential storm"], ["b", "river"]])
    command = "index", trained("bi"), file, "-o", tmp_path / "private", "--overwrite"
    cli(*command)
    (tmp_path / "private").chmod(0o700)
    assert run_python("-c", KILLED_AS_IT_SAVES, *command, check=False).returncode == 9
    left = [each for each in tmp_path.glob(".private.*") if each.is_dir()]
    assert len(left) == 2 and {stat.S_IMODE(each.stat().st_mode) for each in left} == {0o700}
    cli("remove", tmp_path / "private", "a")
    assert [each for each in tmp_path.rglob("*") if each.is_file() and b"confidential" in each.read_bytes()] == [file]


def test_a_limit_on_file_size_gives_one_line(trained, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_480, 20_480))

    command = "-m", "likewise", "index", trained("bi"), EXAMPLES / "headlines.csv", "-o", tmp_path / "index"
    done = run_python(*command, check=False, preexec_fn=limit)
    assert "Traceback" not in done.stderr and "free disk space" in done.stderr.splitlines()[-1]


def test_an_index_opens_where_a_uri_would_name_a_server(bi, tmp_path, monkeypatch):
    """On Windows, the URI of a file on a share is file://server/share/..., which SQLite refuses."""
    bi.index(["storm"]).save(tmp_path / "index")
    monkeypatch.setattr(type(tmp_path), "as_uri", lambda path: f"file://server{path}")
    assert Index.load(tmp_path / "index", bi).texts == ["storm"]
