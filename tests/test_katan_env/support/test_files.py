import errno
import os
import stat
import sys

import pytest
from helpers import SAMPLES

from katan_env import KatanError
from katan_env.support import files
from katan_env.support.files import as_path, read_text_file, replacing, write_atomically

WESTERN = ["é", "5 €", "Jüri Õun", "ÅÄÖ", "À É Î", "½ ± µ", "Šárka", "°", "a—b…", "£5"]
BEYOND = ["λ", "日本語", "😀", "Иван", "über—λ×σ😀"]


on_posix = pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes and links")


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_text_reads_the_same_in_each_encoding_however_short_or_long(tmp_path, mark, encoding):
    path, record = tmp_path / "file", (SAMPLES / "record-v1.katan").read_text(encoding="utf-8")
    for word in ["", *WESTERN, *BEYOND]:
        for text in (word, f"# {word}\nminutes = 3\n", f"{record}# coding: cp1252 {word}\n"):
            path.write_bytes((mark + text).encode(encoding))
            assert read_text_file(path) == text


@pytest.mark.parametrize(
    "data",
    [
        *("Łódź".encode("cp1250"), "Варна".encode("cp1251"), "5 €".encode("cp1252")),
        *("end".encode("utf-16-le"), "end".encode("utf-32"), "end".encode("utf-16")[:-1]),
        b"PK\x03\x04\0\0",
    ],
)
def test_any_other_encoding_is_refused_and_not_guessed(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(KatanError, match="save it as UTF-8"):
        read_text_file(tmp_path / "file")


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "saved").write_bytes(b"old")
    return tmp_path / "saved"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_is_replaced_only_when_its_block_ends_well(saved):
    with pytest.raises(FileNotFoundError, match="absent"), replacing(saved) as file:
        file.write(b"half")
        saved.with_name("absent").read_bytes()
    assert contents(saved.parent) == {"saved": b"old"}
    with replacing(saved) as file:
        file.write(b"new")
        assert saved.read_bytes() == b"old"
    assert contents(saved.parent) == {"saved": b"new"}


def test_a_failure_to_write_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write_atomically(tmp_path / "no folder" / "file", b"")
    assert caught.value.filename == str(tmp_path / "no folder" / "file")


@on_posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(saved, mode):
    saved.chmod(mode)
    with replacing(saved) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
    assert stat.S_IMODE(saved.stat().st_mode) == mode


@on_posix
def test_a_link_stays_a_link(saved):
    (link := saved.with_name("link")).symlink_to("saved")
    write_atomically(link, b"new")
    assert (link.is_symlink(), saved.read_bytes()) == (True, b"new")


@on_posix
def test_only_a_plain_file_that_may_be_written_is_replaced(saved, monkeypatch):
    os.mkfifo(pipe := saved.with_name("pipe"))
    with pytest.raises(OSError, match="not a plain file"):
        write_atomically(pipe, b"new")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anything
    with pytest.raises(PermissionError, match="read-only"):
        write_atomically(saved, b"new")
    assert (pipe.is_fifo(), saved.read_bytes()) == (True, b"old")


def test_a_tilde_is_the_home_folder_unless_a_dot_comes_first(saved, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(saved.parent))
    write_atomically("~/saved", b"new")
    assert read_text_file("~/saved") == saved.read_text() == "new"
    assert str(as_path(as_path("./~"))) == os.path.abspath("~")


def hold_open_as_on_windows(monkeypatch, attempts):
    refusal = PermissionError(errno.EACCES, "Access is denied")
    refusal.winerror = 5
    refusals, replace = [refusal] * attempts, os.replace

    def replace_unless_open(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(files.time, "sleep", lambda seconds: None)


def test_a_save_on_windows_waits_for_a_reader_to_let_go(saved, monkeypatch):
    hold_open_as_on_windows(monkeypatch, 3)
    write_atomically(saved, b"new")
    assert contents(saved.parent) == {"saved": b"new"}


def test_a_file_that_stays_open_on_windows_is_kept_and_named(saved, monkeypatch):
    hold_open_as_on_windows(monkeypatch, 100)
    with pytest.raises(PermissionError, match=r"open in another program.*saved'"):
        write_atomically(saved, b"new")
    assert contents(saved.parent) == {"saved": b"old"}
