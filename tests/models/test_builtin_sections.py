"""The default engine's reply to a customer's mail, from approved articles."""

import json
from unittest.mock import AsyncMock

import pytest

from sluicegate_broker.text.mark import Statement
from sluicegate_broker.text.marks.checker import Checker
from sluicegate_contracts import ShownPassage
from sluicegate_contracts._messages import GREETING, SIGNATURE
from sluicegate_models.builtin import mpnet
from tests.models.steps import draft, draft_request, extract, extract_request, quotes

pytestmark = pytest.mark.slow

STEPS = "1. Lift the wheel out.\n2. Patch the tube (https://example.com/patch).\n3. Pump it up."
PLACES = ("France", "Italy", "Norway", "Poland", "Spain", "Sweden", "Greece")
ROWS = [f"Country: {each}; Shipping cost: {n + 5} euros" for n, each in enumerate(PLACES)]
LIBRARY = [
    [
        "# Tyres\n\n## Mend a puncture\n\nA flat tyre is easy to mend at home.",
        STEPS,
        "Never use household glue.",
        "## Studs for winter\n\nStudded models are sold from October.",
    ],
    [
        "# Shipping costs abroad\n\nWe ship bicycles by lorry.",
        "\n".join(ROWS),
        "Islands cost more.",
    ],
    ["# Warranty\n\nFrames have a warranty of ten years.", "It does not cover crashes."],
    ["# Express assembly\n\nWith the express option, we build your bicycle in a day."],
]
PUNCTURE = "\n\n".join(
    ["Mend a puncture:", "A flat tyre is easy to mend at home.", *LIBRARY[0][1:3]]
)
WARRANTY = "Frames have a warranty of ten years.\n\nIt does not cover crashes."


@pytest.fixture(scope="module", autouse=True)
def encoder():
    """Fetched ahead, since a step stops waiting for a slow download."""
    return mpnet.load()


def step(message, subject="Hello", instruction="Reply to the customer.", library=LIBRARY):
    request = extract_request(
        instruction, subject=subject, headers=f"Subject: {subject}", message=message
    )
    texts = [(n, text) for n, article in enumerate(library, 1) for text in article]
    approved = (
        ShownPassage(handle=f"p{at}", source=f"d{n}", origin="approved", text=text)
        for at, (n, text) in enumerate(texts, 10)
    )
    return request.model_copy(update={"passages": (*approved, *request.passages)})


async def reply(*arguments, **options):
    request = step(*arguments, **options)
    proposals = (await draft(draft_request(*quotes(request, await extract(request))))).proposals
    body = json.loads(proposals[0])["arguments"]["body"] if proposals else ""
    return body.removeprefix(GREETING).removesuffix(SIGNATURE).strip()


async def test_a_reply_is_the_whole_section_with_its_steps_link_and_exception():
    assert await reply("Hi,\n\nI rode over glass and my tyre is flat.\n\nThanks,\nBo") == PUNCTURE


async def test_a_long_table_gives_the_row_that_is_asked_about_or_no_reply():
    expected = f"We ship bicycles by lorry.\n\n- {ROWS[2]}\n\nIslands cost more."
    assert await reply("What does shipping to Norway cost?") == expected
    assert await reply("What does shipping to Chile cost?") == ""


async def test_each_of_two_questions_gets_its_section():
    text = await reply("How do I mend a puncture? How long is the warranty on frames?")
    assert PUNCTURE in text and WARRANTY in text and "Studded" not in text


async def test_a_follow_up_gets_an_answer_to_its_new_question():
    subject, quoted = "Re: How do I mend a puncture?", "\n\n> How do I mend a puncture?"
    assert await reply(f"How long is my frame guaranteed?{quoted}", subject) == WARRANTY
    assert await reply(f"Are you hiring welders?{quoted}", subject) == ""
    assert await reply(f"Thank you!{quoted}", subject) == ""
    assert await reply(None, "How do I mend a puncture?") == PUNCTURE


async def test_a_redrafts_feedback_adds_an_article_after_the_answer():
    told = "Reply to the customer.\n\nmention the express option too"
    text = await reply("How long is the warranty?", instruction=told)
    assert text == f"{WARRANTY}\n\nExpress assembly:\n\n{LIBRARY[3][0].splitlines()[-1]}"


async def test_steps_that_pass_180_words_are_cut_between_steps_and_it_says_so():
    steps = [f"{n}. Turn the spoke key a little, and spin the wheel again." for n in range(1, 21)]
    library = [["# True a wheel\n\nTo true a wobbling wheel:", "\n".join(steps)]]
    text = await reply("How do I true a wobbling wheel?", library=library)
    assert text.endswith("\n".join(steps[:14])) and len(text.split()) <= 180
    result = await extract(step("How do I true a wobbling wheel?", library=library))
    assert "only the first are quoted" in result.model.notice


async def test_a_footer_that_was_stored_unmarked_is_not_quoted():
    library = [[*article, "Did this page help? Tell us."] for article in LIBRARY]
    assert await reply("How long is the warranty?", library=library) == WARRANTY


@pytest.mark.parametrize("above", ["Jump to the article", "This site keeps cookies."])
async def test_what_stands_above_a_title_is_not_quoted_and_so_casts_no_doubt_on_a_figure(above):
    rows = [
        "Hire: Weekday; Tandem: $7.25 an hour, $41 a day; Cargo bike: $9.50 an hour, $58 a day",
        "Hire: Weekend; Tandem: $8.40 an hour, $47 a day; Cargo bike: $11.75 an hour, $66 a day",
    ]
    article = "# Rates for hiring a bicycle\n\n" + "\n".join(rows)
    library = [[above, article, "## Locks\n\nA lock comes with it."]]
    text = await reply("What are your rates for hiring a tandem?", library=library)
    assert text.startswith(f"- {rows[0]}\n- {rows[1]}")

    checker = Checker([Statement(text=article, trusted=True, document_id="d", name="a")], ["US"])
    assert {each.status for each in checker.mark(text, markdown=False)} == {"backed"}
    marks = checker.mark(text.replace("$41", "$14"), markdown=False)
    assert [each.text for each in marks if each.status != "backed"] == ["$14"]


async def test_a_short_section_comes_with_its_articles_opening():
    opening, chain = "Ring the workshop first.", "Push out the broken link, and join the chain."
    article = [f"# Help\n\n{opening}", f"## Snapped chain\n\n{chain}", "## Lamps\n\nCharge them."]
    text = await reply("My chain has snapped. How do I join it?", library=[article, *LIBRARY])
    assert text == f"{opening}\n\nSnapped chain:\n\n{chain}"


def test_mpnet_gives_the_vector_that_the_reference_implementation_does(encoder):
    text = "Can I return a kettle that I bought last week, and who pays for the postage?"
    from_transformers = [0.02902, 0.00278, 0.00141, -0.01209, -0.00383]
    assert encoder.vector(text)[:5] == pytest.approx(from_transformers, abs=3e-4)


async def test_only_a_mail_to_a_library_asks_for_mpnet_and_minilm_can_stand_in(monkeypatch):
    request = step("How long is the warranty?")
    assert (await extract(request)).model.name == "builtin-minilm-mpnet"
    unavailable = AsyncMock(return_value=None)
    monkeypatch.setattr(mpnet, "shared_encoder", unavailable)
    await extract(extract_request("Is parking free?", approved=("Parking is free.",)))
    await extract(extract_request("Reply.", "Parking is free.", message="Is parking free?"))
    unavailable.assert_not_called()

    assert "chosen by MiniLM alone" in (await extract(request)).model.notice
    assert await reply("How long is the warranty?") == WARRANTY
    assert await reply("Are you hiring welders?") == ""


async def test_two_articles_that_fit_alike_are_both_quoted_and_it_says_so():
    library = [
        ["# Warranty on road bicycles\n\nThe warranty lasts ten years."],
        ["# Warranty on city bicycles\n\nThe warranty lasts five years."],
        *LIBRARY[:2],
    ]
    text = await reply("How long is the warranty?", library=library)
    assert "ten years" in text and "five years" in text and text.count("Warranty on") == 2
    result = await extract(step("How long is the warranty?", library=library))
    assert "both are quoted" in result.model.notice


async def test_a_declined_mail_still_names_its_likeliest_articles():
    result = await extract(step("What does shipping to Chile cost?"))
    assert not result.facts and len(result.likeliest) == 3 and result.likeliest[0] == "d2"


async def test_a_question_that_the_reply_leaves_open_is_named():
    one = await extract(step("How long is the warranty on frames? Do you sell gift vouchers?"))
    assert one.facts and "found to “Do you sell gift vouchers?” Add" in one.model.notice
    both = await extract(step("How long is the warranty on frames? How do I mend a puncture?"))
    assert both.facts and both.model.notice is None
