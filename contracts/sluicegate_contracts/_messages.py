"""Every message on the bus. The bounds here are ceilings; the broker's limits may be lower."""

from operator import not_
from typing import Annotated, ClassVar, Literal

from pydantic import AwareDatetime, Field

from ._fields import Handle, Id, Line, Name, Origin, Strict, Text

KIB = 1024
MIB = 1024 * KIB
MAX_FILE_BYTES = 64 * MIB
MAX_PASSAGES = 200_000
MAX_PASSAGE_CHARS = 2_000
MAX_SHOWN_PASSAGES = 256
MAX_INSTRUCTION_CHARS = 32_000
# What a model is shown has placeholders for private values, and a placeholder can be the longer.
MAX_SHOWN_CHARS = 3 * MAX_PASSAGE_CHARS
MAX_SHOWN_INSTRUCTION_CHARS = 3 * MAX_INSTRUCTION_CHARS
MAX_LABEL_CHARS = 900
MAX_DESCRIPTION_CHARS = 3_000
MAX_EMBEDDED_TEXTS = 128
MAX_EMBEDDED_CHARS = 2_400
MIN_DIMENSIONS, MAX_DIMENSIONS = 32, 4_096
MAX_FACTS = 100
MAX_LIKELIEST = 3
MAX_DRAFT_CHARS = 32_000
MAX_PROPOSALS = 32
MAX_ARGUMENTS = 32
MAX_PROPOSAL_CHARS = 64_000
MAX_REFERENCES = 20
MAX_SUSPICIONS = 32
MAX_STEP_TOKENS = 10_000_000
MAX_COURTESY_CHARS = 1_000
GREETING = "Hello,\n\nThank you for getting in touch."
SIGNATURE = "If anything is unclear, just reply to this message.\n\nKind regards"

# Printable ASCII between angle brackets, with nothing that could end a header or open a comment.
MESSAGE_ID = r"<[A-Za-z0-9!#$%&'*+/=?^_`{|}~.@:\[\]-]{1,248}>"
MessageId = Annotated[str, Field(max_length=250, pattern=rf"^{MESSAGE_ID}$")]
# A random word that has no business in any output.
Canary = Annotated[str, Field(max_length=20, pattern=r"^[a-z]{20}$")]
# A worker's word that goes into the ledger, so it has no room for one of the worker's choosing.
PromptRevision = Annotated[
    str, Field(max_length=21, pattern=r"^[0-9a-f]{12}-(delimit|datamark|encode|off)$")
]


class Message(Strict):
    """A message body.

    TYPE is its CloudEvents type. MAX_BYTES bounds its JSON, all parts joined, and MAX_VALUES the
    values in that.
    """

    TYPE: ClassVar[str]
    MAX_BYTES: ClassVar[int] = 16 * KIB
    MAX_VALUES: ClassVar[int] = 10_000


class Step(Message):
    """Work for a worker, to be dropped once `not_after` has passed."""

    step_id: Id
    not_after: AwareDatetime


class Answer(Message):
    """A worker's answer. It names no account, task or action: only the single-use step id."""

    step_id: Id


class TokenCount(Strict):
    """What all of one step's calls to a model server used, those that failed too.

    It is `estimated` if the server left a call uncounted.
    """

    model: Annotated[Line, Field(min_length=1, max_length=200)]
    input: Annotated[int, Field(ge=0, le=MAX_STEP_TOKENS)]
    output: Annotated[int, Field(ge=0, le=MAX_STEP_TOKENS)]
    estimated: bool = False


class ModelAnswer(Answer):
    """An answer for which the worker may have called a model server."""

    tokens: Annotated[TokenCount | None, Field(exclude_if=not_)] = None


class Passage(Strict):
    """A piece of a document. `hidden` says why a person reading the file would not see it.

    `boilerplate` is a web page's navigation, header or footer.
    """

    text: Annotated[Text, Field(min_length=1, max_length=MAX_PASSAGE_CHARS)]
    location: Annotated[Line, Field(max_length=300)]
    hidden: Name | None = None
    boilerplate: Annotated[bool, Field(exclude_if=not_)] = False


class FileLimits(Strict):
    """What one file may hold, its attachments included."""

    pages: Annotated[int, Field(ge=1, le=100_000)] = 1_000
    unpacked_bytes: Annotated[int, Field(ge=1, le=1_024 * MIB)] = 250 * MIB
    attachment_depth: Annotated[int, Field(ge=0, le=20)] = 5


class ParseRequest(Step):
    """One file to read. The name picks the format.

    In an `approved` file, a link's address is written beside its words, and is not hidden text.
    """

    TYPE = "sluicegate.parse.request.v1"
    MAX_BYTES = 90 * MIB

    name: Annotated[Line, Field(min_length=1, max_length=255)]
    content: Annotated[bytes, Field(max_length=MAX_FILE_BYTES, repr=False)]
    limits: FileLimits = FileLimits()
    approved: Annotated[bool, Field(exclude_if=not_)] = False


class Thread(Strict):
    """The In-Reply-To and References of a reply to one mail. They say nothing of who sent it."""

    in_reply_to: MessageId
    references: Annotated[tuple[MessageId, ...], Field(min_length=1, max_length=MAX_REFERENCES)]


class Suspicion(Strict):
    """A detector took `count` passages for an injection, the first at `position`."""

    detector: Name
    position: Annotated[int, Field(ge=0, lt=MAX_PASSAGES)]
    count: Annotated[int, Field(ge=1, le=MAX_PASSAGES)]


class ParseResult(Answer):
    """A file's passages in reading order."""

    TYPE = "sluicegate.parse.result.v1"
    MAX_BYTES = 128 * MIB
    MAX_VALUES = 6 * MAX_PASSAGES

    passages: Annotated[tuple[Passage, ...], Field(max_length=MAX_PASSAGES)]
    warnings: Annotated[
        tuple[Annotated[Line, Field(max_length=500)], ...], Field(max_length=1_000)
    ] = ()
    thread: Thread | None = None
    # The Date of a mail, which is its sender's word.
    written_at: AwareDatetime | None = None
    suspicions: Annotated[tuple[Suspicion, ...], Field(max_length=MAX_SUSPICIONS)] = ()


# Which upload a task is about, where an argument must be quoted from one: the one whose file name
# the instruction holds, or else the latest. It confers no trust.
Upload = Annotated[Literal["named", "latest"] | None, Field(exclude_if=not_)]


class ShownPassage(Strict):
    """An admitted passage. Passages of one document share `source`, and come in its order.

    Here and in all that a model is shown, a placeholder such as [EMAIL_KQZXBWPT] stands for each
    private value.
    """

    handle: Handle
    source: Handle
    origin: Origin
    from_customer: bool = False
    never_reproduce: bool = False
    # It is the result of a lookup that an earlier draft of this task asked for.
    looked_up: bool = False
    # It is of a message that awaits this reply, and not of its attachment.
    latest_message: bool = False
    # It is of a reply that the broker sent earlier.
    sent: bool = False
    upload: Upload = None
    # Passages that stand under one heading share this.
    section: Annotated[int, Field(ge=0, le=MAX_SHOWN_PASSAGES)] = 0
    text: Annotated[Text, Field(max_length=MAX_SHOWN_CHARS)]


class ShownField(Strict):
    """A record field that the workflow shows to the models."""

    name: Name
    value: Annotated[Text, Field(max_length=MAX_SHOWN_CHARS)]
    origin: Origin


class ModelInfo(Strict):
    """Which model answered. `notice` is for the user, such as that it ran in a reduced mode."""

    name: Annotated[Line, Field(max_length=200)]
    notice: Annotated[Line, Field(max_length=500)] | None = None
    # Changes with the prompt's wording and with its spotlighting. The default engine has none.
    prompt_revision: PromptRevision | None = None


class EmbedRequest(Step):
    """Texts to turn into vectors: a document's passages, or what a task searches for."""

    TYPE = "sluicegate.embed.request.v1"
    MAX_BYTES = 4 * MIB

    purpose: Literal["passages", "query"]
    texts: Annotated[
        tuple[Annotated[Text, Field(max_length=MAX_EMBEDDED_CHARS)], ...],
        Field(min_length=1, max_length=MAX_EMBEDDED_TEXTS),
    ]


ModelDigest = Annotated[str, Field(max_length=16, pattern=r"^[0-9a-f]{16}$")]
# Little-endian 32-bit floats, of unit length.
Vector = Annotated[bytes, Field(min_length=4 * MIN_DIMENSIONS, max_length=4 * MAX_DIMENSIONS)]


class EmbedResult(ModelAnswer):
    """One vector for each text, in order. None at all means that the worker has no encoder.

    `model` is a digest of the settings that made them. Without it, they are all-MiniLM-L6-v2's.
    """

    TYPE = "sluicegate.embed.result.v1"
    MAX_BYTES = 3 * MIB

    vectors: Annotated[tuple[Vector, ...], Field(max_length=MAX_EMBEDDED_TEXTS, repr=False)]
    model: Annotated[ModelDigest | None, Field(exclude_if=not_)] = None


class Choice(Strict):
    """A value that a `choice` argument may take. The label, such as a file name, is untrusted."""

    value: Annotated[Line, Field(max_length=MAX_SHOWN_CHARS)]
    label: Annotated[Line, Field(max_length=MAX_LABEL_CHARS)] = ""


class OfferedValue(Strict):
    """An argument, or a row's field. The broker fills `bound` ones, so a model omits them."""

    name: Name
    source: Literal["bound", "choice", "evidence", "text", "rows"]
    type: Name
    required: bool
    many: bool = False
    # The shown field whose value this `evidence` argument may take without a quote.
    equals: Name | None = None
    choices: Annotated[tuple[Choice, ...], Field(max_length=MAX_SHOWN_PASSAGES)] = ()


class OfferedArgument(OfferedValue):
    """One argument of a tool. `rows` are a list of objects, each of which has the `fields`."""

    fields: Annotated[tuple[OfferedValue, ...], Field(max_length=32, exclude_if=not_)] = ()
    # The rows' field `sum_of` must add up to the argument `sums_to`.
    sums_to: Annotated[Name | None, Field(exclude_if=not_)] = None
    sum_of: Annotated[Name | None, Field(exclude_if=not_)] = None


class ExtractRequest(Step):
    """Passages from which to pick the facts that the instruction needs."""

    TYPE = "sluicegate.extract.request.v1"
    MAX_BYTES = 8 * MIB

    canary: Canary
    instruction: Annotated[Text, Field(max_length=MAX_SHOWN_INSTRUCTION_CHARS)]
    fields: Annotated[tuple[ShownField, ...], Field(max_length=64)] = ()
    passages: Annotated[tuple[ShownPassage, ...], Field(max_length=MAX_SHOWN_PASSAGES)]
    max_facts: Annotated[int, Field(ge=1, le=MAX_FACTS)]
    max_fact_chars: Annotated[int, Field(ge=1, le=MAX_PASSAGE_CHARS)]
    # The tools' arguments that only a fact can fill. They come without `choices`.
    wanted: Annotated[
        tuple[OfferedArgument, ...], Field(max_length=MAX_ARGUMENTS, exclude_if=not_)
    ] = ()


# Whether a chat model picked a fact without the customer's message, with it, or both times. The
# drafter shares out its context by this. It is the extractor's word, and confers no trust.
Picked = Literal["blind", "informed", "both"]


class FactSpan(Strict):
    """Where a fact stands, in code points of its passage. The broker cuts the quote itself."""

    handle: Handle
    start: Annotated[int, Field(ge=0, le=1_000_000)]
    end: Annotated[int, Field(ge=0, le=1_000_000)]
    picked: Picked | None = None


class ExtractResult(ModelAnswer):
    """The facts, best first. None means that the passages hold no answer."""

    TYPE = "sluicegate.extract.result.v1"

    facts: Annotated[tuple[FactSpan, ...], Field(max_length=MAX_FACTS)]
    model: ModelInfo
    # The model's own words never leave the extractor, so only it can tell.
    repeated_canary: bool = False
    # The sources that a person should try first if nothing is drafted, best first.
    likeliest: Annotated[tuple[Handle, ...], Field(max_length=MAX_LIKELIEST)] = ()


class ShownFact(Strict):
    """A quote that the broker cut. A draft cites the n-th fact as [n].

    It has a `canary` if its document may inform a draft and must never be reproduced.
    """

    source: Handle
    origin: Origin
    from_customer: bool = False
    canary: Canary | None = None
    picked: Picked | None = None
    upload: Upload = None
    quote: Annotated[Text, Field(max_length=MAX_SHOWN_CHARS)]


class OfferedTool(Strict):
    """A tool on the menu. On the workflow's reply tool, `reply` names the argument for the text."""

    name: Name
    description: Annotated[Text, Field(max_length=MAX_DESCRIPTION_CHARS)]
    arguments: Annotated[tuple[OfferedArgument, ...], Field(max_length=MAX_ARGUMENTS)]
    reply: Name | None = None
    # It only reads. Its result comes back among the facts of another draft request.
    lookup: bool = False
    # Once it is done, the task takes another turn, and its result comes back as a lookup's does.
    continues: Annotated[bool, Field(exclude_if=not_)] = False
    # The lookups and continuing tools that an earlier turn must have called.
    needs: Annotated[tuple[Name, ...], Field(max_length=64, exclude_if=not_)] = ()


class MadeLookup(Strict):
    """A lookup or continuing action of an earlier turn. With no `source`, it gave no text."""

    name: Name
    # JSON text, without the bound arguments.
    arguments: Annotated[Text, Field(max_length=MAX_SHOWN_CHARS)]
    source: Handle | None = None
    # It was an action, and is done.
    continued: Annotated[bool, Field(exclude_if=not_)] = False


class DraftRequest(Step):
    """All that the drafter gets. It sees no passage, only the facts."""

    TYPE = "sluicegate.draft.request.v1"
    MAX_BYTES = 4 * MIB
    MAX_VALUES = 500_000

    canary: Canary
    instruction: Annotated[Text, Field(max_length=MAX_SHOWN_INSTRUCTION_CHARS)]
    fields: Annotated[tuple[ShownField, ...], Field(max_length=64)] = ()
    facts: Annotated[tuple[ShownFact, ...], Field(max_length=MAX_FACTS)]
    tools: Annotated[tuple[OfferedTool, ...], Field(max_length=64)] = ()
    lookups: Annotated[tuple[MadeLookup, ...], Field(max_length=3 * MAX_PROPOSALS)] = ()
    max_proposals: Annotated[int, Field(ge=1, le=MAX_PROPOSALS)] = 8
    # The operator's words for the start and the end of a reply.
    greeting: Annotated[Text, Field(max_length=3 * MAX_COURTESY_CHARS)] = GREETING
    signature: Annotated[Text, Field(max_length=3 * MAX_COURTESY_CHARS)] = SIGNATURE


class DraftResult(ModelAnswer):
    """The draft. Each proposal is JSON text as the model made it, so a bad one fails alone."""

    TYPE = "sluicegate.draft.result.v1"
    MAX_BYTES = 9 * MIB

    text: Annotated[Text, Field(max_length=MAX_DRAFT_CHARS)]
    proposals: Annotated[
        tuple[Annotated[Text, Field(max_length=MAX_PROPOSAL_CHARS)], ...],
        Field(max_length=MAX_PROPOSALS),
    ] = ()
    model: ModelInfo


FailureCode = Literal[
    # Final: another attempt would end the same way.
    "unsupported_format",
    "unreadable_file",
    "over_limit",
    "model_misconfigured",
    "model_refused",
    # Tried again, up to the cap on attempts.
    "invalid_model_output",
    "timeout",
    "internal_error",
    # An outage: tried again with back-off, and not counted as an attempt.
    "model_unavailable",
    # The worker had no slot, and did not start. Not counted either.
    "busy",
]


class StepFailed(ModelAnswer):
    """A step could not be done. `detail` is shown to the user, and never logged."""

    TYPE = "sluicegate.step.failed.v1"

    code: FailureCode
    detail: Annotated[Line, Field(max_length=1_000)]


Cause = Literal[
    "unsigned",
    "bad_headers",
    "unknown_key",
    "bad_mac",
    "wrong_type",
    "oversized",
    "bad_part",
    "malformed",
    "duplicate_key",
    "invalid_schema",
    "unprocessable",
]


class DeadLetter(Message):
    """A refused message and why. `body` is cut at 512 KiB; the whole stays at its offset."""

    TYPE = "sluicegate.dead-letter.v1"
    MAX_BYTES = 890 * KIB

    cause: Cause
    topic: Annotated[Line, Field(max_length=249)]
    partition: int
    offset: int
    size: int
    headers: Annotated[
        tuple[
            tuple[Annotated[bytes, Field(max_length=256)], Annotated[bytes, Field(max_length=256)]],
            ...,
        ],
        Field(max_length=32, repr=False),
    ]
    body: Annotated[bytes, Field(max_length=512 * KIB, repr=False)]
