"""The licence keys of a dataset card. The Hub accepts only a fixed list of licence ids."""

import re
from collections.abc import Iterable

LICENCE_FILE = "LICENSE"

# From the type `License` in the Hub's own client, @huggingface/hub 2.17.
_HUB_LICENCE_IDS = """
    afl-3.0 agpl-3.0 apache-2.0 apple-amlr apple-ascl artistic-2.0 bigcode-openrail-m
    bigscience-bloom-rail-1.0 bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0
    c-uda cc cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0
    cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 cc-by-sa-4.0
    cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0 creativeml-openrail-m
    deepfloyd-if-license ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 gemma gfdl gpl gpl-2.0 gpl-3.0 isc lgpl
    lgpl-2.1 lgpl-3.0 lgpl-lr llama2 llama3 llama3.1 llama3.2 llama3.3 lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl
    odc-by ofl-1.1 openrail openrail++ osl-3.0 pddl postgresql unknown unlicense wtfpl zlib
"""
_HUB_IDS_BY_SPDX_ID = {"odbl-1.0": "odbl", "odc-by-1.0": "odc-by", "pddl-1.0": "pddl"}


def get_licence_keys(licences: Iterable[str]) -> dict[str, object]:
    """Return the card's licence keys. An unlisted licence is `other`, with a name and a link."""
    ids = {text: _parse_licence_ids(text) for text in licences}
    all_ids = sorted({licence_id for parsed_ids in ids.values() for licence_id in parsed_ids or ["other"]})
    keys: dict[str, object] = {"license": all_ids[0] if len(all_ids) == 1 else all_ids}
    if unlisted := [text for text in ids if not ids[text]]:
        name = "-".join(re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", " and ".join(unlisted).lower()))
        keys |= {"license_name": name[:60].rstrip("-.") or "other", "license_link": LICENCE_FILE}
    return keys


def _parse_licence_ids(text: str) -> list[str]:
    """Return the Hub id of each comma-separated licence in `text`, or [] if any is unlisted."""
    names = ["-".join(name.split()) for name in text.lower().split(",")]
    ids = [_HUB_IDS_BY_SPDX_ID.get(name, name.removesuffix("-only")) for name in names]
    return ids if set(ids) <= set(_HUB_LICENCE_IDS.split()) else []
