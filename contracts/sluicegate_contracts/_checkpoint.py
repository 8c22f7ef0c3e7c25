"""What the broker publishes about its ledger, for whoever is to hold it to account."""

from typing import Annotated

from pydantic import Field

from ._messages import Message

Hash = Annotated[str, Field(max_length=64, pattern=r"^[0-9a-f]{64}$")]
# Text and not a datetime, because it is hashed and signed as it is written.
Moment = Annotated[
    str, Field(max_length=27, pattern=r"^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}\.[0-9]{6}Z$")
]


class Checkpoint(Message):
    """The broker's signed word that a chain had this `link` at row `sequence`.

    `chain` is a hash of the account's name. docs/reference/ledger.md says what is signed.
    """

    TYPE = "sluicegate.checkpoint.v1"

    chain: Hash
    sequence: Annotated[int, Field(ge=1, lt=2**53)]
    link: Hash
    at: Moment
    key_id: Annotated[str, Field(max_length=16, pattern=r"^[0-9a-f]{16}$")]
    signature: Annotated[str, Field(max_length=128, pattern=r"^[0-9a-f]{128}$")]
