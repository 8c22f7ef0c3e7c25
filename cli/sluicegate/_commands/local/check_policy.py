"""`sluicegate check`"""

import json
from pathlib import Path

from pydantic import ValidationError

from sluicegate_broker.config.folder import Invalid
from sluicegate_broker.validation_errors import in_plain_words

from ..._failure import Exit, Failure
from ..._policy_check import examine
from ..._policy_check.growth import growth
from ..._policy_check.printing import show
from ..._policy_check.report import Report
from ..._terminal.output import Terminal, error, print_json
from ..reload import impact


def _baseline(path: Path) -> Report:
    try:
        # From bytes, json reads UTF-16 too, which is what PowerShell's `>` writes.
        saved = json.loads(path.read_bytes())
        if isinstance(saved, dict) and saved.get("version") == 1:
            return Report.model_validate(saved)
        cause = "it is not a baseline of version 1"
    except OSError as fault:
        cause = str(fault.strerror)
    except ValidationError as fault:
        cause = in_plain_words(fault)
    except json.JSONDecodeError as fault:
        cause = f"line {fault.lineno} is not valid JSON" if fault.doc.strip() else "it is empty"
    except (ValueError, RecursionError):
        cause = "it is not JSON"
    raise Failure(f"{path}: {cause}. Save one with `sluicegate check DIR --json`.", Exit.SETUP)


def check(folder: Path, as_json: bool, baseline: Path | None, against: str | None) -> Exit:
    try:
        report = examine(folder)
    except Invalid as invalid:
        for fault in invalid.faults:
            error(str(fault))
        return Exit.SETUP
    grown = growth(_baseline(baseline), report) if baseline else []
    out = Terminal(stderr=as_json)
    if against is not None:
        impact.show(out, impact.preview(folder, against), "would touch")
        out.blank()
    if as_json:
        print_json(report.model_dump(mode="json", exclude_defaults=True))
    if baseline is None:
        if not as_json:
            show(out, report)
    elif grown:
        out.line(f"The worst case has grown since {baseline}:", "bold red")
        for sentence in grown:
            out.line(f"  {sentence}")
        out.say("If that is intended, save a new baseline with --json.")
    else:
        out.line(f"The worst case has not grown since {baseline}.", "green")
    return Exit.FAILED if grown else Exit.OK
