"""`sluicegate audit verify`, on exports that are whole, tampered with, and saved in odd ways."""

import hashlib
import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from sluicegate_broker.ledger import chain
from tests.ledger.making import KEY

AT = "2026-01-02T03:04:05.000006Z"
OTHER_KEY = chain.signing_key(b"x" * 32)


def export(count=6, account="acme", key=KEY, changed=None):
    """The header and the rows. The chain is sound, whichever row is `changed`."""
    link, rows = chain.chain_of(account), []
    for n in range(1, count + 1):
        detail = json.dumps({"verdict": "allow" if n == changed else "deny"})
        row = {"sequence": n, "at": AT, "event": "e", "subject": "s", "actor": None}
        link = chain.link(link, *row.values(), detail)
        rows.append(row | {"detail": detail, "link": link})
    signed = chain.sign(key, account, count, link, AT).model_dump() if count else None
    return [{"format": chain.FORMAT, "account": account, "checkpoint": signed}, *rows]


def checkpoint(count, **more):
    return export(count, **more)[0]["checkpoint"]


def text(values):
    return "".join(f"{v if isinstance(v, str) else json.dumps(v)}\n" for v in values)


@pytest.fixture
def verify(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(lines, *flags, keys=(KEY,), given=None, encoding="utf-8", newline="\n"):
        def saved(name, content):
            Path(name).write_text(content, encoding, newline=newline)
            return name

        for number, key in enumerate(keys):
            flags += ("--key", saved(f"{number}.pem", chain.as_pem(key.public_key())))
        if given is not None:
            flags += ("--checkpoint", saved("given", text(given)))
        return cli("audit", "verify", saved("export", text(lines)), *flags)

    return run


def test_the_bytes_of_version_1():
    start = chain.chain_of("acme")
    assert start == hashlib.sha256(b'["sluicegate.ledger.v1","acme"]').hexdigest()
    row = (1, chain.moment(1767323045.000006), "pause.started", "tool", None, '{"tool": "é\\n"}')
    hashed = f'["{start}",1,"{AT}","pause.started","tool",null,"{{\\"tool\\": \\"é\\\\n\\"}}"]'
    link = chain.link(start, *row)
    assert link == hashlib.sha256(hashed.encode()).hexdigest()
    assert link == "ebc95c0beb18c1f3686c752f69d3f26e705b60aa1d170197d54a40cefcde93a8"
    assert chain.moment(0) == "1970-01-01T00:00:00.000000Z"

    public = KEY.public_key().public_bytes_raw()
    assert public.hex() == "c821b82d51ad60fb0dae8ee12c532874a1cf3734030f268ecdbe4a4b497d370c"
    signed = chain.sign(KEY, "acme", 1, link, AT)
    assert signed.key_id == hashlib.sha256(public).hexdigest()[:16]
    covered = f'["sluicegate.checkpoint.v1","{start}",1,"{link}","{AT}","{signed.key_id}"]'
    signature = bytes.fromhex(signed.signature)
    Ed25519PublicKey.from_public_bytes(public).verify(signature, covered.encode())


def test_the_manuals_own_verifier_agrees(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/reference/ledger.md").read_text()
    script = manual.split("```python\n")[1].split("```")[0]
    monkeypatch.chdir(tmp_path)
    Path("ledger.pem").write_text(chain.as_pem(KEY.public_key()))
    Path("ledger.jsonl").write_text(text(export(account="Zürich")))
    exec(script, {})
    Path("ledger.jsonl").write_text(text(export()).replace("deny", "allow", 1))
    with pytest.raises(AssertionError):
        exec(script, {})


@pytest.mark.parametrize(
    ("keys", "given", "gaps"),
    [
        ((), None, ["no trusted key was given", "Anyone could have cut the chain short"]),
        ((KEY,), None, ["no checkpoint was given"]),
        ((), [checkpoint(6)], ["no trusted key was given"]),
        ((KEY,), [checkpoint(2), checkpoint(4)], ["rows 5 to 6, past the last checkpoint"]),
        ((KEY,), [checkpoint(6), checkpoint(6), checkpoint(9, account="other")], []),
        ((KEY, OTHER_KEY), [checkpoint(6, key=OTHER_KEY)], []),
    ],
)
def test_a_sound_export_passes_and_what_is_not_established_is_said(verify, keys, given, gaps):
    result = verify(export(), keys=keys, given=given)
    assert result.code == 0
    assert "holds, from row 1 to row 6" in result.prose
    said = result.prose.split("Not established:")[1].split(" - ")[1:]
    for gap, sentence in zip([*gaps, "no row comes after row 6"], said, strict=True):
        assert gap in sentence


def edited(line, **changes):
    lines = export()
    lines[line] |= changes
    return lines


HEADER, *ROWS = export()
EDITS = {"at": AT.replace("6Z", "7Z"), "event": "f", "subject": "t", "actor": "", "detail": "{}"}
TAMPERED = {
    **{name: (edited(3, **{name: value}), "edited", 3) for name, value in EDITS.items()},
    "link": (edited(3, link="0" * 64), "edited", 3),
    "added field": (edited(3, note="Approved by the board"), "malformed", 3),
    "repeated key": ([HEADER, '{"event": "x", ' + json.dumps(ROWS[0])[1:]], "malformed", 1),
    "cut in a line": ([HEADER, *ROWS[:5], json.dumps(ROWS[5])[:40]], "malformed", 6),
    "first dropped": ([HEADER, *ROWS[1:]], "out_of_order", 1),
    "dropped": ([HEADER, *ROWS[:2], *ROWS[3:]], "out_of_order", 3),
    "dropped, renumbered": ([HEADER, *ROWS[:2], ROWS[3] | {"sequence": 3}], "edited", 3),
    "swapped": ([HEADER, ROWS[0], ROWS[2], ROWS[1], *ROWS[3:]], "out_of_order", 2),
    "repeated": ([HEADER, *ROWS[:2], *ROWS[1:]], "out_of_order", 3),
    "cut short": ([HEADER, *ROWS[:4]], "truncated", 5),
    "extended": ([HEADER, *export(8)[1:]], "unsigned", 7),
    "checkpoint removed": (edited(0, checkpoint=None), "unsigned", 1),
    "computed anew": ([HEADER, *export(changed=4)[1:]], "rewritten", 1),
    "another account": (edited(0, account="other"), "other_chain", None),
    "a key of its own": (edited(0, public_key="trust me"), "not_an_export", None),
    "no header": (ROWS, "not_an_export", None),
    "csv": (['"sequence","at"'], "not_an_export", None),
    "no rows": (export(0), "empty", None),
    "empty": ([], "empty", None),
}


@pytest.mark.parametrize(("lines", "code", "row"), TAMPERED.values(), ids=TAMPERED)
def test_the_first_bad_row_is_named_with_no_key(verify, lines, code, row):
    result = verify(lines, "--json", keys=())
    assert (result.code, result.json["code"], result.json["row"]) == (1, code, row)


MOVED = checkpoint(6) | {"link": checkpoint(6, changed=4)["link"]}
KEPT = [checkpoint(2), checkpoint(5)]
FORGED = {
    "by another key": (export(key=OTHER_KEY, changed=4), None, "unknown_key", None),
    "signature moved": (
        [HEADER | {"checkpoint": MOVED}, *export(changed=4)[1:]],
        *(None, "bad_signature", None),
    ),
    "by the broker's key": (export(changed=4), KEPT, "rewritten", 3),
    "both histories on the topic": (
        export(changed=4),
        *([*KEPT, checkpoint(5, changed=4)], "rewritten", 3),
    ),
    "cut at an old checkpoint": (export(2), KEPT, "truncated", 3),
    "emptied": (export(0), KEPT, "truncated", 1),
    "another account's": (export(account="other"), KEPT, "other_chain", None),
    "a false checkpoint": (export(), [MOVED], "bad_signature", None),
}


@pytest.mark.parametrize(("lines", "given", "code", "row"), FORGED.values(), ids=FORGED)
def test_a_chain_that_is_sound_in_itself_is_caught_by_key_or_checkpoint(
    verify, lines, given, code, row
):
    result = verify(lines, "--json", given=given)
    assert (result.code, result.json["code"], result.json["row"]) == (1, code, row)


def test_a_failure_names_the_rows_in_words(verify):
    result = verify(export(changed=4), given=KEPT)
    assert result.out.startswith("NOT VERIFIED.")
    assert "a change in rows 3 to 5" in result.out


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_files_are_read_as_people_save_them(verify, encoding, newline):
    lines = [*(json.dumps(line, sort_keys=True) for line in export()), ""]
    result = verify(lines, "--json", given=KEPT, encoding=encoding, newline=newline)
    assert (result.code, result.json["witnessed"]) == (0, 5)


@pytest.mark.parametrize(
    "given",
    [[json.dumps(each, indent=2) for each in KEPT], [KEPT], export(5), export(2) + export(5)],
    ids=range(4),
)
def test_checkpoints_may_be_indented_a_list_or_earlier_exports(verify, given):
    assert verify(export(), "--json", given=given).json["witnessed"] == 5


@pytest.mark.parametrize(
    ("given", "cause"),
    [([], "is empty"), ([KEPT[0], "Processed 1 messages"], "Line 2 is not a"), ([{}], "chain")],
)
def test_a_bad_checkpoint_file_is_named_and_never_passed_over(verify, given, cause):
    result = verify(export(), given=given)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("error: given: ") and cause in result.err


def test_a_missing_file_and_a_wrong_key_file_are_named(verify, cli):
    assert "absent: No such file" in cli("audit", "verify", "absent").err
    result = verify(export(), "--key", "export")
    assert result.code == 2 and "not an Ed25519 public key" in result.err


def test_an_empty_policy_file_is_named_and_not_replayed(cli, tmp_path):
    (tmp_path / "new.cedar").write_text("\n")
    result = cli("audit", "replay", tmp_path / "new.cedar")
    assert (result.code, result.out) == (2, "")
    assert "new.cedar: The file is empty." in result.err
