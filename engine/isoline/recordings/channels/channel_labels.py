"""Classifies channels by label and unit."""

import re
from collections import Counter
from collections.abc import Sequence

from isoline.common.text_decoding import mask_escapes

MICRO = "(u|µ|μ|mc|mi[ck]ro)"
VOLT = "v(olts?)?"
MILLIVOLTS_PER_UNIT = {f"n(ano)?{VOLT}": 1e-6, MICRO + VOLT: 1e-3, f"m(illi)?{VOLT}": 1.0, VOLT: 1e3}
G_PER_UNIT = {"g": 1.0, "mg": 1e-3, "m/s2": 1 / 9.80665, "m/s^2": 1 / 9.80665, "m/s²": 1 / 9.80665}

ECG_WORD = r"(?<![a-z])E[CK]G(?![a-z]{2})"
LEAD_PREFIX = re.compile(rf"^(?:(?:{ECG_WORD}|lead|ableitung)[\W_]*)+|[\W_]*{ECG_WORD}$", re.IGNORECASE)
# In "ECG-II" and "ECG - II" the hyphen is a separator.
INVERTED_LEAD = re.compile(r"(?:(?:E[CK]G|lead)[\s_:]+)*[-−](\w+)", re.IGNORECASE)
STANDARD_LEADS = {
    name.upper(): name
    for name in (
        "I",
        "II",
        "III",
        "aVR",
        "aVL",
        "aVF",
        "V3R",
        "V4R",
        *(f"V{number}" for number in range(1, 10)),
    )
} | {f"ML{spelling}": f"ML{'I' * number}" for number in (1, 2, 3) for spelling in (number, "I" * number)}
STANDARD_LEADS |= {f"D{name}": name for name in ("I", "II", "III")}
OTHER_LEADS = re.compile(
    rf".*{ECG_WORD}.*|lead\W*\w{{1,3}}|V|V[XYZ]|V\dR|V\d-V\d|D\d|ML\d|MCL\d?|(MV|CM|CC|CS|CH\W?V|mod\W*V)\d"
    r"|[EA]-?S|A-?I",
    re.IGNORECASE,
)
DERIVED_FROM_ECG = re.compile(
    r"(?<![a-z])(hrv?|rr|rate|bpm|resp\w*|quality|status|mark\w*|time\w*)(?![a-z])", re.IGNORECASE
)
ACCELEROMETER = re.compile(r"acc.*|.*[\W_]acc.*|[xyz]", re.IGNORECASE)
MARKER = re.compile(r"(event|patient)?[\W_]*(marker|button|event)s?", re.IGNORECASE)


def get_millivolts_per_unit(unit: str) -> float | None:
    if not unit.isascii():
        from ftfy import fix_encoding

        # EDF headers are Latin-1, but some recorders write the micro sign in UTF-8.
        unit = fix_encoding(unit)
    spelling = unit.lower().replace(" ", "")
    return next(
        (scale_mv for pattern, scale_mv in MILLIVOLTS_PER_UNIT.items() if re.fullmatch(pattern, spelling)),
        None,
    )


def find_standard_lead(label: str) -> str | None:
    """An inverted lead, such as "ECG -aVR", keeps its sign."""
    if inverted := INVERTED_LEAD.fullmatch(label.strip()):
        name = STANDARD_LEADS.get(inverted[1].upper())
        return name and f"-{name}"
    return STANDARD_LEADS.get(LEAD_PREFIX.sub("", label.strip()).upper().replace(" ", ""))


def is_ecg_label(label: str) -> bool:
    if DERIVED_FROM_ECG.search(label):
        return False
    return bool(find_standard_lead(label) or OTHER_LEADS.fullmatch(label.strip()))


def normalize_lead_names(labels: Sequence[str]) -> list[str]:
    """Returns conventional spellings, with duplicates numbered."""
    names = []
    for label in map(mask_escapes, labels):
        printable = " ".join(
            "".join(character if character.isprintable() else " " for character in label).split()
        )
        names.append(find_standard_lead(label) or re.sub(r"(?i)^e[ck]g", "ECG", printable) or "ECG")
    duplicates = {name for name, count in Counter(names).items() if count > 1}
    for index, name in enumerate(names):
        if name in duplicates:
            names[index] = next(
                f"{name} {number}" for number in range(1, len(names) + 2) if f"{name} {number}" not in names
            )
    return names
