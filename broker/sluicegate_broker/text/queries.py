"""What a task searches for. Only a child imports this, since it reads the customer's message."""

from sluicegate_notation.questions import read_messages, topics_of

from .jobs import MAX_QUERIES, FindQueries, Query

_MOST_SENTENCES, _MOST_TOPICS = 6, 3


def queries_of(job: FindQueries, message: str) -> list[Query]:
    """The whole of what is new, each sentence alone, and what the instruction and record add."""
    mail, topics = read_messages([*job.earlier, message]), topics_of(job.instruction)
    # In a long mail, one sentence often states the matter and the others tell a story.
    sentences = [*dict.fromkeys([*mail.questions, *mail.sentences])][:_MOST_SENTENCES]
    asked = (mail.text, *sentences, " ".join(topics), *topics[-_MOST_TOPICS:])
    questions = {each for each in mail.questions if each.endswith(("?", "\uff1f", "\u061f"))}
    found = [Query(each, True, each in questions) for each in asked]
    # A ticket keeps the subject of its first mail, whatever the customer asks later.
    found += [Query(each, not mail.sentences) for each in (mail.subject, job.fields)]
    distinct: dict[str, Query] = {}
    for query in found:
        if query.text.strip():
            distinct.setdefault(query.text, query)
    return list(distinct.values())[:MAX_QUERIES] or [Query(job.instruction, True)]
