import gzip
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, summarize
from analysis.readers import ForeignFile
from analysis.readers import source as limits
from analysis.readers.source import Source


@pytest.fixture(scope="module")
def source_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "raw"

    def source_of(content):
        path.write_bytes(content)
        return Source(path)

    return source_of


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    lines=st.lists(st.text("ab é\t\u202f\u2028"), min_size=1),
    end=st.sampled_from(["\n", "\r\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    codec=st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
)
def test_lines_come_back_numbered(source_of, lines, end, pack, codec):
    source = source_of(pack(("\ufeff" + "".join(line + end for line in lines)).encode(codec)))
    assert list(source.lines()) == list(enumerate(lines, 1))
    assert source.unfinished_line is None


def test_lines_cross_blocks_and_the_unfinished_one_is_known(source_of):
    lines = ["x" * 300_000, "y" * 700_000, "z"]
    source = source_of("\n".join(lines).encode())
    assert [text for _, text in source.lines()] == lines
    assert source.unfinished_line == 3


@pytest.mark.parametrize("before", [1, 200_000])
def test_bytes_that_do_not_decode_are_refused_and_quoted(source_of, before):
    source = source_of(b"a\n" * before + "Омск\n".encode("cp1251"))
    with pytest.raises(DataError, match=r"not UTF-8 text at .*\\xce\\xec.* encoding option"):
        list(source.lines())
    assert list(Source(source.path, encoding="cp1251").lines())[-1] == (before + 1, "Омск")


def test_a_mark_overrides_the_option_and_characters_cross_blocks(source_of):
    text = "€" * 200_000
    source = Source(source_of(text.encode("utf-8-sig")).path, encoding="cp1251")
    assert source.head == text[: limits.HEAD_BYTES]
    assert list(source.lines()) == [(1, text)]


def test_a_mark_that_a_conversion_doubled_is_dropped(source_of):
    source = source_of('\ufeff{"a": 1}'.encode("utf-16"))
    assert (source.head, source.json()) == ('{"a": 1}', {"a": 1})


def test_gzip_cut_at_any_byte_is_refused(summary_of, sample_text):
    packed = gzip.compress(sample_text("pmap/loop_x_grep_total.txt").encode())
    for size in range(2, len(packed)):
        with pytest.raises(DataError, match="gzip"):
            summary_of(packed[:size])


def test_gzip_with_a_wrong_checksum_is_refused(summary_of):
    packed = gzip.compress(b"22\n24\n")
    with pytest.raises(DataError, match="damaged"):
        summary_of(packed[:-8] + b"\0\0\0\0" + packed[-4:])


def test_gzip_that_expands_too_far_is_refused(source_of):
    with pytest.raises(DataError, match="250 times"):
        source_of(gzip.compress(b" " * (32 << 20))).json()


@pytest.mark.parametrize(
    ("limit", "read"),
    [
        ("MAX_BYTES", lambda source: source.json()),
        ("MAX_JSON_BYTES", lambda source: source.json()),
        ("MAX_LINE_LENGTH", lambda source: list(source.lines())),
    ],
)
def test_size_limits(source_of, monkeypatch, limit, read):
    monkeypatch.setattr(limits, limit, 1 << 20)
    with pytest.raises(DataError, match="limit of 1 MiB"):
        read(source_of(gzip.compress(b" " * (2 << 20))))


def test_json_depth_counts_brackets_outside_strings(source_of):
    assert source_of(b"[" * 500 + b"]" * 500).json()
    assert source_of(b'["\\"' + b"[" * 600 + b'"]').json() == ['"' + "[" * 600]
    with pytest.raises(DataError, match="500 levels"):
        source_of(b"[" * 501 + b"]" * 501).json()


def test_invalid_json_names_its_line(source_of):
    with pytest.raises(DataError, match=":3: JSON is cut"):
        source_of(b'{\n"a":\n').json()


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(DataError, match="no such file"):
        summarize(tmp_path / "absent")
    with pytest.raises(DataError, match="not a regular file"):
        summarize(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "total 48K\n-rw-r--r-- 1 root root 12 Jan  1 10:00 a\n",
        "       total   used   free\nMem:   8000    900   7100\nTotal: 8000    900   7100\n",
        "#!/bin/sh\nperf stat -d -p 1 sleep 20\npmap -x 1 | grep total\nlsof -p 1 | wc -l\n",
        "Fri Dec 25 10:34:01 UTC 2026\n",
        "0.25\n0.31\n",
        "2026-12-25 10:34:01 started worker 12\n",
        "1: start the server\n2: wait\n",
        "n,unit,name,size,share\n1,,h2,200,12.50\n",
        '{"name": "app"}\n',
        "total kB 1 2 3\n".encode("utf-16-le"),
    ],
)
def test_lookalikes_are_foreign(summary_of, content):
    with pytest.raises(ForeignFile) as refusal:
        summary_of(content)
    assert type(pickle.loads(pickle.dumps(refusal.value))) is ForeignFile


def test_reading_a_probe_imports_no_large_library(tmp_path):
    (tmp_path / "counts").write_text("22\n")
    code = "import sys, analysis; analysis.summarize('counts'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert not {"pandas", "polars", "scipy"} & set(imported.split())
