"""Findings in the command's words: the job's own sentence, and where an option is the remedy, that option."""

from unbabble.jobs import Finding

REMEDIES = {
    "speechless_track": "if it is music, give it as --music, --intro or --outro",
    "voice_not_saved": "`unbabble enroll --span` can take parts that you choose",
    "speechless_source": "if it should have one, give --speakers",
    "counted": "if that is wrong, give --speakers",
}


def worded(finding: Finding) -> str:
    remedy = REMEDIES.get(finding.kind)
    sentence = f"{finding.text.removesuffix('.')}; {remedy}." if remedy else finding.text
    return f"Warning: {sentence}" if finding.warning else sentence
