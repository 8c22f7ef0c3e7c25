"""Answers a customer's mail with whole sections of approved articles, or not at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

from sluicegate_notation.questions import Message

from ..words import terms
from .minilm import Encoder
from .questions import parts_of
from .section_ranking import Found, Match, SectionRanker
from .sections import MOST_WORDS, Block, Section, words_in

# docs/figures.md says how these were chosen. The first is the least chance that the quotes hold the
# answer. The second is for one question, taken out of its mail.
_SURE, _SURE_ALONE = 0.6, 0.4
# A second article, or another section of an article, is quoted at this share of the best's chance.
_CLOSE_ARTICLE, _CLOSE_SECTION = 0.25, 0.01
_MOST_QUESTIONS, _THIN = 6, 2
_SHORT_ANSWER = MOST_WORDS // 3
_POINTS_BACK = re.compile(r"\b(?:it|this|that|them|(?<!is )(?<!are )there)\b", re.IGNORECASE)
_PLACE = re.compile(
    r"\b(?:to|in|from) (?:the )?"
    r"(?!\w+day\b|(?:Janu|Febru)ary|March|April|May|June|July|August|\w+ber\b)([A-Z][a-z]+)"
)


@dataclass(frozen=True)
class Answer:
    blocks: Sequence[Block] = ()
    # The articles' sources, the likeliest first.
    likeliest: Sequence[str] = ()
    # It quotes two articles for one question, and only one of them may apply.
    is_undecided: bool = False
    # Those of several questions that nothing is known to answer.
    open_questions: Sequence[str] = ()


def answer(
    mail: Message, sections: Sequence[Section], minilm: Encoder, mpnet: Encoder | None
) -> Answer:
    """First what answers the mail as a whole, and then what any one question still needs."""
    asked = [part for each in mail.questions for part in parts_of(each)]
    questions = asked[:_MOST_QUESTIONS]
    whole = mail.text
    if mail.is_reply and _points_back(whole):
        whole = f"{mail.subject}. {whole}"
    alone = [q for q in questions if q != whole and len(terms(q)) >= _THIN and not _points_back(q)]
    ranker = SectionRanker(sections, [whole, *alone], minilm, mpnet)

    ranked = ranker.articles(whole)
    close = [each for each in ranked[:2] if each.chance >= _CLOSE_ARTICLE * ranked[0].chance]
    if sum(each.chance for each in close) < _SURE or _lacks_the_place(mail, whole, close[0]):
        close = []
    answers, unconfirmed = [_worth_quoting(close, sections)], {each.source for each in close}
    sure: dict[str, Section] = {}
    for question in alone:
        best = ranker.articles(question)[0]
        if best.chance >= _SURE_ALONE and not _lacks_the_place(mail, question, best):
            sure[question] = best.matches[0].section
        if any(best.source == each.source for each in close):
            # Within an article that is being quoted, a question need only point at its section.
            answers.append([best.matches[0]])
            unconfirmed.discard(best.source)
        elif question in sure:
            answers.append(_worth_quoting([best], sections))

    quoted = _fit(answers, MOST_WORDS * max(1, len(questions)), whole, ranker, sections)
    answered = {question for question, section in sure.items() if section.source in quoted}
    open_ = [each for each in (*alone, *asked[_MOST_QUESTIONS:]) if each not in answered]
    return Answer(
        [block for blocks in quoted.values() for block in blocks],
        [each.source for each in ranked],
        is_undecided=bool(unconfirmed) and sum(each.source in quoted for each in close) > 1,
        open_questions=open_ if quoted and len(questions) > 1 else (),
    )


def _points_back(text: str) -> bool:
    """Alone, "What does it cost?" is about any price."""
    return len(set(terms(text))) <= _THIN and _POINTS_BACK.search(text) is not None


def _worth_quoting(articles: Sequence[Found], sections: Sequence[Section]) -> list[Match]:
    """The best article's best section comes first."""
    if not articles:
        return []
    best, *near = (
        match
        for each in articles
        for match in each.matches
        if match.chance >= _CLOSE_SECTION * each.matches[0].chance
    )
    near.sort(key=lambda each: -each.chance)
    article = (each for each in sections if each.source == best.section.source)
    from_opening = [Match(e, e.body, 0) for e in dropwhile(lambda e: not e.is_opening, article)]
    if best.section.is_opening:
        # It leads into the rest, whose steps seldom repeat the customer's words.
        near += from_opening
    elif sum(words_in(each.section.blocks) for each in (best, *near)) <= _SHORT_ANSWER:
        # A short section leans on the opening for what holds in every case, such as whom to call.
        near += from_opening[:1]
    return [best, *near]


def _fit(
    answers: Sequence[Sequence[Match]],
    left: int,
    asked: str,
    ranker: SectionRanker,
    sections: Sequence[Section],
) -> dict[str, list[Block]]:
    """What there is room for, by article and in its order. Only a first match may be cut short."""
    chosen: dict[Section, list[Block]] = {}
    quoted: dict[str, list[Block]] = {}
    for matches in answers:
        room = min(left, MOST_WORDS)
        for at, match in enumerate(matches):
            section = match.section
            if section in chosen:
                continue
            # Titles set articles off from each other.
            is_new = section.source not in quoted
            is_beside = quoted or any(each.section.source != section.source for each in matches)
            title = _title(section.source, sections) if is_new and is_beside else []
            most = MOST_WORDS if at else room - words_in(title)
            blocks = section.excerpt(ranker.wanted(asked, match), most)
            if blocks and (words := words_in([*title, *blocks])) <= room:
                chosen[section] = blocks
                quoted.setdefault(section.source, title)
                room, left = room - words, left - words
            elif not at:
                break
    for section in dict.fromkeys(filter(chosen.__contains__, sections)):
        quoted[section.source] += chosen[section]
    return quoted


def _title(source: str, sections: Sequence[Section]) -> list[Block]:
    blocks = (block for each in sections if each.source == source for block in each.blocks)
    return [each for each in blocks if each.kind == "title"][:1]


def _lacks_the_place(mail: Message, asked: str, found: Found) -> bool:
    """A table of countries is very like a question on any country, and answers only for its own."""
    sections = [each.section for each in found.matches]
    places = _PLACE.findall(" ".join([mail.subject * (not mail.is_reply), *mail.questions]))
    held = set(terms(" ".join(block.text for each in sections for block in each.blocks)))
    named = (term for place in _PLACE.findall(asked) for term in terms(place))
    is_asked = any(place in asked for place in places)
    return any(each.rows for each in sections) and is_asked and held.isdisjoint(named)
