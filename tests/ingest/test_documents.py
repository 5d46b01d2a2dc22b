import gzip

import pytest

from simulator.errors import InputError
from simulator.ingest import read_documents, read_text
from tests.ingest.builders import as_zip

TEXTS = [
    "=",
    "12e4567",
    "0000-00-00",
    "2025-01-01",
    "2025-01-01T00:00:00Z",
    "1:30",
    "500m",
    "1.2.3",
    ".inf",
    "-x",
    "0x",
]
SCALARS = {text: text for text in TEXTS} | {
    "yes": True, "Off": False, "y": True, "~": None, "": None, "'yes'": "yes", '"7"': "7", "!!str 7": "7", "7": 7,
    "0644": 420, "0o17": 15, "0x1F": 31, "08": 8, "1_000": 1000, "-3": -3, "1e3": 1000, "0.5": 0.5, ".5": 0.5,
    "3.0": 3, "|\n  7": "7\n", "9" * 5000: "9" * 5000,
}  # fmt: skip


@pytest.mark.parametrize(("written", "value"), SCALARS.items(), ids=[text[:20] for text in SCALARS])
def test_scalars_mean_what_they_do_to_kubectl(written, value):
    (document,) = read_documents(f"a: {written}\n".encode(), "f")

    assert (document["a"], type(document["a"])) == (value, type(value))


DOCUMENTS = {
    "several": (b"---\na: 1\n---\n# none\n---\nb: 2\n", [{"a": 1}, {"b": 2}]),
    "json": (b'\xef\xbb\xbf{\r\n\t"a": 1.5}\r\n{"b": 2}', [{"a": 1.5}, {"b": 2}]),
    "flow style": (b'{"a": [x, 2], b: c}', [{"a": ["x", 2], "b": "c"}]),
    "utf-16": ("a: é\r\n".encode("utf-16"), [{"a": "é"}]),
    "gzip": (gzip.compress(b"a: 1"), [{"a": 1}]),
    "keys are text": (b"80: a\non: b", [{"80": "a", "on": "b"}]),
    "merge": (b"- &p {a: 1, b: 1}\n- {b: 2, <<: [*p, {a: 3, c: 3}]}", [[{"a": 1, "b": 1}, {"a": 1, "b": 2, "c": 3}]]),
    "harmless repeat": (b"a: 1\na: 1", [{"a": 1}]),
    "python tags are inert": (b"a: !!python/name:os.getcwd x", [{"a": "x"}]),
    "empty": (b"", []),
}


@pytest.mark.parametrize(("data", "documents"), DOCUMENTS.values(), ids=list(DOCUMENTS))
def test_documents(data, documents):
    assert read_documents(data, "f") == documents


def test_aliases_share_nothing():
    (document,) = read_documents(b"a: &a {x: [1]}\nb: *a", "f")

    document["a"]["x"].clear()

    assert document["b"] == {"x": [1]}


BAD = {
    "yaml key twice": (b"spec:\n  steps: [a]\n  steps: [b]", "line 3: the key 'steps' appears twice"),
    "json key twice": (b'{"steps": [1], "steps": [2]}', "the key 'steps' appears twice"),
    "no separator": (b"kind: A\nkind: B", "Put a line of ---"),
    "tab": (b"a:\n\tb: 1", "line 2: .*not tabs"),
    "no-break space": (b"a:\xc2\xa01\nb: 2", "no-break spaces"),
    "open quote": (b"a: 'b\n", "Close the quote"),
    "alias of itself": (b"a: &a [*a]", "no finished anchor"),
    "merge of a text": (b"<<: a", "only mappings"),
    "huge number": (b'{"a": 1e999}', "too large"),
    "truncated": (b'{"a": [1, ', "cut short"),
    "control character": (b"a: 1\nb: \x01", "line 2: holds characters"),
    "archive": (as_zip({"a.yaml": b"a: 1", "b.yaml": b"b: 1"}), "is an archive"),
}


@pytest.mark.parametrize(("data", "pattern"), BAD.values(), ids=list(BAD))
def test_bad_documents(data, pattern):
    with pytest.raises(InputError, match=f"^f: .*{pattern}"):
        read_documents(data, "f")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text(encoding, end):
    assert read_text(f"type,€{end}m5,1{end}".encode(encoding), "f") == "type,€\nm5,1\n"


def test_text_in_a_legacy_encoding_is_not_guessed():
    with pytest.raises(InputError, match=r"^f: line 2: is not UTF-8"):
        read_text("type\n€".encode("cp1252"), "f")
