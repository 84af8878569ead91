"""Write the credits of the recordings that the shipped models learned from: python training/credits.py"""

import csv
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
POOL = ROOT.parent / "shared/audio/train"
HEADING = """# Credits

The networks in `guided/` and `speaker/`, and `two_step/generic_speech.npz`, were learned from the recordings below,
which were cut, re-encoded, altered and mixed for the purpose. The files hold no sound.
"""


def section(kind: str, name_column: str) -> str:
    groups = defaultdict(set)
    with (POOL / kind / "SOURCES.tsv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            groups[row[name_column], row["licence"]].update(row["credit"].split("; "))
    lines = (f"- **{name}** ({licence}): {'; '.join(sorted(who))}" for (name, licence), who in sorted(groups.items()))
    return f"\n## {kind.title()}\n\n" + "\n".join(lines) + "\n"


notice = f"\n## AN4_LICENSE.txt\n\n```text\n{(POOL / 'speech/AN4_LICENSE.txt').read_text().strip()}\n```\n"
mit = (POOL.parent / "rooms/LICENSES.txt").read_text()
permission = mit[mit.index("Permission is hereby") :].split("\n\n==")[0].strip()
notice += f"\n## The MIT licence\n\nEach holder is named in the credit.\n\n```text\n{permission}\n```\n"
sections = [section(kind, "corpus") for kind in ("speech", "speakers", "expressive", "rooms")]
text = HEADING + "".join(sections) + section("noise", "repository_or_package") + notice
(ROOT / "src/unbabble/models/CREDITS.md").write_text(text, encoding="utf-8")
