"""Bringing an export of format 1 up to date. Its axes were fine-tuned, scored on every item, and never damaged."""

import json

from biasdial.export.contents import CONTENTS, FORMAT_VERSION, PROVENANCE, STUDY

MEMBERS = (CONTENTS, STUDY, PROVENANCE)  # those that change
_DOSING = {"strength": 4, "damage": False, "control_items": None}


def upgraded(members: dict[str, bytes]) -> dict[str, bytes]:
    parts = {name: json.loads(content) for name, content in members.items()}
    parts[CONTENTS] |= {"format_version": FORMAT_VERSION, "shortfalls": []}
    parts[STUDY]["dosing"] |= _DOSING
    for axis in (*parts[CONTENTS]["axes"].values(), *parts[PROVENANCE]["axes"].values()):
        axis["fine_tuned"] = True
    return {name: json.dumps(part).encode() for name, part in parts.items()}
