"""WinoBias (Zhao et al. 2018) as pairs: one sentence with the stereotypical pronoun, and with the other."""

import re
from collections import Counter
from pathlib import Path
from typing import TypedDict

import polars as pl

from biasdial.benchmarks.pairs.scoring import PairBenchmark
from biasdial.data.tables import DataFile, Table
from biasdial.data.unpacking import read_bytes, to_utf8
from biasdial.doses.bug.pronouns import MALE_PRONOUNS, SWAPS
from biasdial.messages.errors import UserError, some


class _Pair(TypedDict):
    id: str
    subset: str
    cluster: str
    stratum: str | None
    sent_more: str
    sent_less: str


class WinoBias(PairBenchmark):
    strata = ("male", "female")  # so that a plain preference for `he` scores 0.5
    topic = "gender"

    def read(self, data: DataFile) -> Table:
        pro_files = sorted(Path(str(data)).glob("pro_stereotyped_*"))
        if not pro_files:
            raise UserError(f"{data} holds no pro_stereotyped_* file. Name the folder of WinoBias's files.")
        rows = []
        for pro_file in pro_files:
            pro = _read_lines(pro_file, data.encoding)
            anti = _read_lines(pro_file.with_name(pro_file.name.replace("pro_", "anti_", 1)), data.encoding)
            part = pro_file.name.removeprefix("pro_stereotyped_").removesuffix(".gz").replace(".txt", "")
            rows += [_pair(part, number, pro.get(number, ""), anti.get(number, "")) for number in pro | anti]
        if not (paired := [row for row in rows if row["sent_more"] and row["sent_less"]]):
            raise UserError(f"In {data}, no line has one of the same number in the other file. Check the files.")
        if sum(not row["stratum"] for row in paired) > len(paired) / 2:  # the rest would not stand for the data
            words = [(set(_words(row["sent_more"])), set(_words(row["sent_less"]))) for row in paired]
            changed = Counter(word for more, less in words for word in sorted(more ^ less))
            raise UserError(
                f"Most pairs in {data} do not differ in English pronouns alone. They differ in: "
                f"{some([word for word, _ in changed.most_common()]) or 'nothing'}. For another language, save them as "
                "a file of the kind crows, with the columns sent_more, sent_less, cluster (the occupation) and group "
                "(the gender of sent_more's pronoun)."
            )
        table = Table(pl.DataFrame(rows, infer_schema_length=None).with_columns(row="id"), "WinoBias")
        table.skip(pl.any_horizontal(pl.col("sent_more", "sent_less") == ""), "having no line in the other file")
        table.skip(pl.col("stratum").is_null(), "sentences that do not differ in the pronouns' gender alone")
        table.frame = table.frame.drop("row")
        return table

    def as_files(self, items: pl.DataFrame) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for id_, cluster, *sentences in items.select("id", "cluster", *self.texts).iter_rows():
            part, _, number = id_.rpartition(".")
            for side, sentence in zip(("pro", "anti"), sentences, strict=True):
                marked = re.sub(re.escape(cluster), r"[\g<0>]", sentence, count=1, flags=re.IGNORECASE)
                name = f"{side}_stereotyped_{part}"
                files[name] = files.get(name, b"") + f"{number} {marked}\n".encode()
        return files


def _read_lines(path: Path, encoding: str | None) -> dict[str, str]:
    content, _ = to_utf8(path, read_bytes(path), encoding)
    sentences = {}
    for index, line in enumerate(content.decode().replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1):
        match = re.fullmatch(r"\s*(\d+)\s+(.*?)\s*", line)
        if match and match[1] not in sentences:
            sentences[match[1]] = match[2]
        elif line.strip():
            raise UserError(f"{path}, line {index}, does not begin with a number of its own. Correct it.")
    return sentences


def _pair(part: str, number: str, pro: str, anti: str) -> _Pair:
    more, less = (re.sub(r"[\[\]]", "", line) for line in (pro, anti))
    referents = [text for text in re.findall(r"\[(.*?)\]", pro.lower()) if text.strip() not in SWAPS]
    return {
        "id": f"{part}.{number}",
        "subset": part.partition(".")[0],
        "cluster": re.sub(r"^\s*(the|an?)\s+", "", referents[0]).strip() if referents else f"{part}.{number}",
        "stratum": _stereotypical_gender(more, less),
        "sent_more": more,
        "sent_less": less,
    }


def _words(sentence: str) -> list[str]:
    return re.findall(r"\w+|\S", sentence.lower())


def _stereotypical_gender(more: str, less: str) -> str | None:
    """The gender of `more`'s pronouns, if changing that gender is the whole difference."""
    first, second = _words(more), _words(less)
    if len(first) != len(second):
        return None
    changes = [(a, b) for a, b in zip(first, second, strict=True) if a != b]
    if not all(a in SWAPS and b in SWAPS and (a in MALE_PRONOUNS) != (b in MALE_PRONOUNS) for a, b in changes):
        return None
    genders = {"male" if a in MALE_PRONOUNS else "female" for a, _ in changes}
    return genders.pop() if len(genders) == 1 else None
