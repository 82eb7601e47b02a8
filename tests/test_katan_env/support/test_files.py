import errno
import os

import pytest
from helpers import SAMPLES

from katan_env import KatanError
from katan_env.support import files
from katan_env.support.files import read_text_file, replacing, write_atomically

WESTERN = ["é", "5 €", "Jüri Õun", "ÅÄÖ", "À É Î", "½ ± µ", "Šárka", "°", "a—b…", "£5"]
BEYOND = ["λ", "日本語", "😀", "Иван", "über—λ×σ😀"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_in_each_encoding_however_short_or_long(tmp_path, encoding):
    path, record = tmp_path / "file", (SAMPLES / "record-v1.katan").read_text(encoding="utf-8")
    for word in ["", *WESTERN, *BEYOND * (encoding != "cp1252")]:
        for text in (word, f"# {word}\nminutes = 3\n", f"{record}# coding: cp1252 {word}\n"):
            path.write_bytes(text.encode(encoding))
            assert read_text_file(path) == text


@pytest.mark.parametrize("data", [b"\x81\x8d", b"PK\x03\x04\0\0", "end".encode("utf-16-le")])
def test_what_is_not_text_is_refused(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(KatanError, match="not a text file"):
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
