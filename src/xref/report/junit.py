"""JUnit XML, and the mark that begins each page and XML report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from xref.report.screen import harmless


def mark_of(title: str) -> str:
    """It lets the next report replace this one."""
    return f"<!-- {title} -->"


def test(group: str, name: str, result: str = "", message: str = "", text: str = "") -> Element:
    element = Element("testcase", classname=group, name=name)
    if result:
        SubElement(element, result, message=message).text = text or None
    elif text:
        SubElement(element, "system-out").text = text
    return element


def suite(title: str, tests: Sequence[Element], properties: Mapping[str, str] | None = None) -> str:
    results = Counter(result.tag for each in tests for result in each)
    root = Element("testsuites", name=title)
    element = SubElement(root, "testsuite", name=title, tests=str(len(tests)))
    for total, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        element.set(total, str(results[tag]))
    if properties:
        listed = SubElement(element, "properties")
        listed.extend([Element("property", name=k, value=v) for k, v in properties.items()])
    element.extend(tests)
    indent(root)
    return harmless(f"{mark_of(title)}\n{tostring(root, encoding='unicode')}\n")
