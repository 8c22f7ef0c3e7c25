"""Alerts tell an auditor that a canary or a detector went off. They decide nothing."""

import json
from collections.abc import Sequence
from typing import Literal

from sluicegate_contracts import Suspicion
from sluicegate_infra import telemetry

from ..core.exposure import Exposure
from ..core.outlet import Leak
from ..store.tables import alerts
from ..store.unit import Row, Unit, new_id

# The last is raised in damage.py.
AlertKind = Literal[
    "prompt_canary", "document_canary", "verbatim_excerpt", "suspected_injection", "damaged_row"
]


def _raise(
    unit: Unit,
    about: Row,
    kind: AlertKind,
    documents: Sequence[str],
    task: str | None = None,
    action: str | None = None,
    detectors: Sequence[str] = (),
) -> None:
    """A detector's name is a worker's word, so it stays out of the ledger and the span."""
    id_ = new_id("alrt")
    unit.insert(
        alerts,
        id=id_,
        account=about.account,
        kind=kind,
        task_id=task,
        action_id=action,
        documents=json.dumps(documents),
        detectors=json.dumps(detectors),
        created_at=unit.now,
    )
    unit.record(
        about.account, "alert.raised", id_, kind=kind, task=task, action=action, documents=documents
    )
    attributes = {"sluicegate.alert.id": id_, "sluicegate.reasons": [kind]}
    unit.spans.append(telemetry.start_span("alert", about.traceparent, attributes))


def of_document(unit: Unit, document: Row, suspicions: Sequence[Suspicion]) -> None:
    detectors = sorted({each.detector for each in suspicions})
    _raise(unit, document, "suspected_injection", [document.id], detectors=detectors)


def of_leaks(
    unit: Unit, task: Row, exposure: Exposure, leaks: Sequence[Leak], action: str | None = None
) -> None:
    """One for each kind. It names what was reproduced, then the uploads that may have asked."""
    uploads = [each.id for each in exposure.documents if each.labels.origin == "unverified"]
    for kind in dict.fromkeys(leak.kind for leak in leaks):
        copied = [leak.document_id for leak in leaks if leak.kind == kind and leak.document_id]
        _raise(unit, task, kind, list(dict.fromkeys([*copied, *uploads])), task.id, action)
