"""Evaluates the conditions that a report prints, for one question to the policy."""

from decimal import Decimal

from sluicegate_broker.core.policy import origins_shown


def facts(session, case):
    """What the policy was asked, by the report's subjects."""
    record = case.grant.record
    known = {f"resource.{name}": value for name, value in record.fields.items()}
    known |= {f"context.arguments.{name}": value for name, value in case.arguments.items()}
    known |= {f"{path} exists": True for path in known}
    known |= {f"principal.roles contains {role}": True for role in session.roles}
    shown = origins_shown(case.grant, case.exposure)
    return (
        known
        | {f"context.origins contains {origin}": True for origin in shown}
        | {"principal": session.user, "resource": record.key, "context.account": session.account}
        | {"context.total": case.total, "context.own_edit": session.user in case.editors}
        | {"context.own_request": session.user == case.grant.session.user}
    )


def _value(subject, known):
    for relation, holds in ((" at most ", Decimal.__le__), (" equals ", Decimal.__eq__)):
        if relation in subject:
            amounts = [known.get(path) for path in subject.split(relation)]
            return None not in amounts and holds(*map(Decimal, amounts))
    return known.get(subject, False)


def unmet(route, known):
    """How many conditions fail, in the case that comes closest."""

    def holds(subject, values):
        value = _value(subject, known)
        return subject.startswith("unanalysed: ") or (
            (values.one_of is None or value in values.one_of)
            and value not in values.none_of
            and (values.above is None or Decimal(value) > values.above)
            and (values.at_most is None or Decimal(value) <= values.at_most)
        )

    return min(sum(not holds(*each) for each in case.items()) for case in route.when)
