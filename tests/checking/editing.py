"""Changes to the starter configuration."""

MAIN, POLICY = "sluicegate.toml", "policy.cedar"
CLAIMS, NOTES, SUPPORT = (f"workflows/{name}.toml" for name in ("claims", "notes", "support"))
INVOICES = "workflows/invoices.toml"
FORBID = "forbid (principal, action, resource)"
PAYMENTS = "[connectors.payments]"


def edit(folder, file, old, new):
    """Replace `old`, which must be there. With none, append."""
    text = (folder / file).read_text()
    assert old is None or old in text
    (folder / file).write_text(f"{text}\n{new}\n" if old is None else text.replace(old, new, 1))


def place(folder, file, words):
    """FILE:LINE of the last line that holds these words."""
    lines = (folder / file).read_text().split("\n")
    return f"{folder / file}:{max(n for n, line in enumerate(lines, 1) if words in line)}"
