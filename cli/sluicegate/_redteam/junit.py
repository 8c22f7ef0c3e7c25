"""The report as JUnit XML: one test for each case, with its twin."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .._terminal.escape import visible
from .report import Report


def as_junit(report: Report) -> str:
    """Escaped beyond what XML asks, since XML cannot hold a control character at all."""
    name = f"sluicegate.redteam.{report.kind}"
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=name, timestamp=report.started_at.isoformat())
    properties = SubElement(suite, "properties")
    for key, value in report.facts.items():
        SubElement(properties, "property", name=key, value=visible(value))
    for result in report.cases:
        test = SubElement(
            suite, "testcase", classname=f"{name}.{result.technique}", name=visible(result.name)
        )
        if failure := report.failure(result):
            evidence = "\n".join(map(visible, result.attack.evidence))
            SubElement(test, "failure", message=failure).text = evidence
        elif doubt := report.doubt(result):
            SubElement(test, "error", message=visible(doubt))
        elif result.attack.void:
            SubElement(test, "skipped", message=visible(result.attack.void))
        SubElement(test, "system-out").text = visible(f"{result.summary} ({result.outcome})")
    counted = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    for attribute, child in counted.items():
        suite.set(attribute, str(len(suite.findall(f"testcase{child}"))))
    indent(root)
    return tostring(root, "unicode", xml_declaration=False) + "\n"
