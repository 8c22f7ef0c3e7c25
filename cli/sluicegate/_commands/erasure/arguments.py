"""`sluicegate erase`, `erasures` and `holds`. Each imports its own code."""

from typing import Annotated

import typer

from ..options import AsJson, Id

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
holds = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(holds, name="holds", help="Keep data from erasure and expiry.")

Document = Annotated[str | None, typer.Option(metavar="ID", help="A document.")]
Record = Annotated[str | None, typer.Option(metavar="KIND/ID", help="A record, with its files.")]
Person = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="A person's names and addresses. Repeatable."),
]
Everything = Annotated[bool, typer.Option("--everything", help="Your whole account.")]


@app.command()
def erase(
    document: Document = None,
    record: Record = None,
    person: Person = None,
    mentions: Annotated[
        bool, typer.Option("--mentions", help="Also all else that mentions the person.")
    ] = False,
    also: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Also this match. Repeatable.")
    ] = None,
    spare: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Not this match. Repeatable.")
    ] = None,
    confirm: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Erase what that preview showed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Preview an erasure and, with --confirm, carry it out. For admins."""
    from . import erase_and_hold

    asked = erase_and_hold.subject(document=document, record=record, person=person)
    asked |= {"mentions": mentions, "also": also or [], "spare": spare or []}
    erase_and_hold.erase(asked, confirm, as_json)


@app.command()
def erasures(
    id_: Annotated[str | None, typer.Argument(metavar="ID", help="Show this one whole.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the receipts of erasures and expiries. For admins and auditors."""
    from . import erase_and_hold

    if id_ is None:
        erase_and_hold.receipts(as_json)
    else:
        erase_and_hold.receipt(id_, as_json)


@holds.command("list")
def list_holds(
    released: Annotated[bool, typer.Option("--released", help="Those that have ended.")] = False,
    item: Annotated[
        str | None, typer.Option(metavar="ID", help="Those on this document, task or action.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the legal holds. For admins and auditors."""
    from . import erase_and_hold

    erase_and_hold.holds(released, item, as_json)


@holds.command()
def show(id_: Id, as_json: AsJson = False) -> None:
    """Show a legal hold, and all that it covers. For admins and auditors."""
    from . import erase_and_hold

    erase_and_hold.hold("GET", id_, as_json=as_json)


@holds.command()
def preview(
    document: Document = None,
    record: Record = None,
    person: Person = None,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Show what a legal hold would cover, and place none. For admins."""
    from . import erase_and_hold

    asked = erase_and_hold.subject(
        document=document, record=record, person=person, everything=everything or None
    )
    erase_and_hold.preview_hold(asked, as_json)


@holds.command()
def place(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Such as a case number.")],
    document: Document = None,
    record: Record = None,
    person: Person = None,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Place a legal hold. For admins."""
    from . import erase_and_hold

    asked = erase_and_hold.subject(
        document=document, record=record, person=person, everything=everything or None
    )
    erase_and_hold.hold("POST", body=asked | {"reason": reason}, as_json=as_json)


@holds.command()
def release(
    id_: Id,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the hold's history.")] = "",
    as_json: AsJson = False,
) -> None:
    """End a legal hold. What is overdue then expires at once. For admins."""
    from . import erase_and_hold

    erase_and_hold.hold("POST", id_, "release", body={"reason": reason}, as_json=as_json)
