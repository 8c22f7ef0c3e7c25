import json

import pytest

from sluicegate._failure import Failure
from sluicegate._inputs.files import File
from sluicegate._inputs.record_file import read

CLEAN = "id,customer_email,subject\n007,a@example.com,Café’s lid\n8,b@example.com,NA\n"
RECORDS = {
    "007": {"customer_email": "a@example.com", "subject": "Café’s lid"},
    "8": {"customer_email": "b@example.com", "subject": "NA"},
}
OBJECTS = [{"id": id_, **fields} for id_, fields in RECORDS.items()]


def rows(content, name="t.csv"):
    return read(File(name, content.encode() if isinstance(content, str) else content))[0]


SAVED_AS = {
    "clean.csv": CLEAN,
    "bom.CSV": CLEAN.encode("utf-8-sig"),
    "utf16.txt": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows.csv": CLEAN.replace(",", ";").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "sep.csv": "sep=~\n" + CLEAN.replace(",", "~"),
    "title.csv": '[Export] of 2" kettles; all\n,,\n' + CLEAN.replace("\n", ",\n,,,\n\n"),
    "header.csv": CLEAN.replace("id,customer_email,subject", ' ID , "Customer\nEmail",Subject '),
    "formula.csv": CLEAN.replace("007", '"=""007"""'),
    "joined.csv": CLEAN.replace("8,", "id,customer_email,subject\n8,"),
    "array.JSON": json.dumps(OBJECTS, indent=2).encode("utf-16"),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "stream": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_gives_the_same_records_however_it_was_saved(name):
    assert {row.id: row.fault or row.fields for row in rows(SAVED_AS[name], name)} == RECORDS


def test_a_legacy_encoding_is_mentioned():
    assert "Windows-1252" in read(File("t.csv", SAVED_AS["windows.csv"]))[1][0]


def test_json_numbers_stay_as_written():
    (row,) = rows('[{"id": 12, "amount": 12.50, "_version": 3}]', "t.json")
    assert (row.id, row.fields) == ("12", {"amount": "12.50", "_version": 3})


def test_versions_and_readers_are_typed():
    (row,) = rows("id,_version,_readers\n1,3.0,user:ann; group:Human Resources|user:bo\n")
    assert row.fields == {
        "_version": 3,
        "_readers": ["user:ann", "group:Human Resources", "user:bo"],
    }


@pytest.mark.parametrize("empty", ['""', '" ; | "', "null", "{}"])
def test_only_an_empty_json_list_clears_the_readers(empty):
    blank, cleared = rows(f'{{"id":1,"_readers":{empty}}}\n{{"id":2,"_readers":[]}}', "t.jsonl")
    assert "_readers" not in blank.fields
    assert cleared.fields == {"_readers": []}


def test_bad_table_rows_are_named_by_the_line_that_they_start_on():
    content = (
        'Title\nid,subject,_readers\n1,"two\nlines",\n\n2,short\n3,a,b,c\n,x,\n4,x,\n4,y,\n'
        '5,x,"user:a, user:b"\n'
    )
    assert [(row.line, row.fault) for row in rows(content)] == [
        (3, None),
        (6, "It has 2 cell(s), but the header has 3."),
        (7, "Column 4 has a value but no name. Quote cells that hold the separator."),
        (8, "It has no id."),
        (9, "The id is used 2 times (lines 9, 10)."),
        (10, "The id is used 2 times (lines 9, 10)."),
        (11, "Separate the _readers with ; or |."),
    ]


def test_bad_json_lines_are_named_and_the_rest_are_read():
    content = '{"id":1,"a":1,"A":2}\n{"id":2,\n{"id":3}\n7\n{"id":true}\n{"id":"\\ud800"}'
    found = [(row.line, row.fault) for row in rows(content, "t.jsonl")]
    assert found[1][0] == 2 and found[1][1].startswith("Not valid JSON")
    assert found[:1] + found[2:] == [
        (1, "It has the key a twice."),
        (3, None),
        (4, "It is not a JSON object."),
        (5, "Its id must be a number or printable text."),
        (6, "Its id holds the invisible character U+D800."),
    ]


def test_objects_of_an_array_have_their_lines():
    assert [row.line for row in rows(json.dumps(OBJECTS, indent=2), "t.json")] == [2, 7]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "id,Subject,subject\n1,a,b", "line 1 has the column subject twice"),
        ("t.csv", "key,subject\n1,a", "needs a column named id"),
        ("t.csv", 'id,subject\n1,a\n2,"open\n3,c\n', "row on line 3 is not valid CSV"),
        ("t.csv", "id,subject\n", "holds no records"),
        ("t.xlsx", b"PK\x03\x04\x14\x00\x06\x00\x08", "Save it as CSV or JSON"),
        ("t.json", '[\n{"id": 1},\n]', "Not valid JSON at line"),
        ("t.json", "[" * 50_000, "nested too deeply"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_whose_rows_are_in_doubt_is_refused_whole(name, content, cause):
    with pytest.raises(Failure, match=cause):
        rows(content, name)
