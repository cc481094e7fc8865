"""Extract genes from pasted text: lists, sentences, code, and lines with descriptions."""

import re
from collections.abc import Callable, Iterable, Iterator

from distfish.core.genes import BaitSet

# A comma can be part of a name, as in the yeast genes ARG5,6 and DUR1,2.
_WORD = re.compile(r"[A-Za-z]+\d+,\d\d?(?![\w.-])|[^\s,;，、]+")
_BULLET = re.compile(r"^\s*(?:[-*•·–]|\(?\d+[.)]|\[\d+\])\s+")
_CODE = re.compile(r"^\s*[\w.]+\s*(?:<-|=)\s*|(?<![\w-])(?:c|list|set)\((?=\s*[\"'“‘\w]|\s*$)")
_LABEL = re.compile(r"^[^:,;]*[a-z]{3}[^:,;]*:(?=\s|$)")
_GENE_WITH_REMARK = re.compile(r"(\b[A-Z][\w-]*[A-Z\d]|\b[A-Z]\w*\d\w*) +\([^()]*\)")
_FAMILY = re.compile(r"(.*[A-Za-z])\d+(/\d\d?)+")
_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?%?")
_ENCLOSING_MARKS = "\"'`“”‘’«»[]{}*\u200b\ufeff"
_ALPHANUMERIC = re.compile(r"\w")
_CONJUNCTIONS = {"and", "or", "&", "+", "plus"}
_STOP_WORDS = _CONJUNCTIONS | {"the", "of", "in", "with", "are", "is", "as", "to", "for"}


def parse_gene_list(name: str, lines: Iterable[str], is_header: Callable[[str], bool]) -> BaitSet:
    """Return the genes in ``lines`` as the set ``name``.

    ``is_header`` tests whether a word is a column header, such as ``symbol``. Words that are
    skipped or split are recorded in the set, and are restored if the matrix has such a gene.
    """
    rows = _strip_numbering([row for row in map(_tokenize_line, lines) if row])
    if _has_descriptions(rows):
        rows = [row[:1] for row in rows]
    all_words = [_strip_punctuation(token) for row in rows for token in row]
    is_upper = 2 * sum(map(str.isupper, all_words)) > sum(map(str.istitle, all_words))
    is_lower = all(word == word.lower() for word in all_words)
    genes: list[str] = []
    uncertain: list[tuple[str, tuple[str, ...]]] = []
    for row in rows:
        label = _LABEL.match(" ".join(row)) if len(row) > 1 or row[0].endswith(":") else None
        label_length = len(label[0].split()) if label else 0
        words = list(map(_strip_punctuation, row))
        is_sentence = len(row) > 1 and any(word in _STOP_WORDS or is_header(word) for word in words)
        for index, (token, word) in enumerate(zip(row, words, strict=True)):
            has_prose_case = (word.islower() and not is_lower) or (word.istitle() and is_upper)
            is_prose = is_sentence and has_prose_case and word.replace("-", "").isalpha()
            if index < label_length or word in _STOP_WORDS or is_header(word) or is_prose:
                uncertain.append((word, ()))
                continue
            parts = tuple(filter(_ALPHANUMERIC.search, _split_compound(word)))
            genes += parts
            uncertain += [(whole, parts) for whole in {token, word} if parts and parts != (whole,)]
    return BaitSet(name, BaitSet.from_names(name, genes).genes, tuple(sorted(set(uncertain))))


def _tokenize_line(line: str) -> list[str]:
    """Return the tokens of ``line``, without comments, bullets, code and remarks in parentheses."""
    line = _BULLET.sub("", re.sub(r"(^|\s)#.*", "", line))
    return _WORD.findall(_GENE_WITH_REMARK.sub(r"\1", _CODE.sub("", line)))


def _strip_punctuation(word: str) -> str:
    """Strip quotes and punctuation, but keep the parentheses of ``Su(H)`` or ``l(2)gl``."""
    while True:
        stripped = word.strip(_ENCLOSING_MARKS).rstrip(".:!?")
        if stripped.startswith("(") and (stripped.endswith(")") or ")" not in stripped):
            stripped = stripped[1:]
        if stripped.count(")") > stripped.count("("):
            stripped = stripped.removesuffix(")")
        if stripped == word:
            return word
        word = stripped


def _split_compound(word: str) -> Iterator[str]:
    """Yield the genes in ``word``: two for ``SREBF1/2`` or ``MVD/EBP``, one for ``HMGCR|3156``."""
    family = _FAMILY.fullmatch(word)
    if family:
        yield from (family[1] + number for number in word[len(family[1]) :].split("/"))
    elif re.fullmatch(r"[^|]*[A-Za-z][^|]*\|\d+", word):
        yield word.partition("|")[0]
    else:
        yield from map(_strip_punctuation, re.split(r"[/|]|\+(?=\w)", word))


def _strip_numbering(rows: list[list[str]]) -> list[list[str]]:
    """Return ``rows`` without the consecutive row numbers that R, pandas or a spreadsheet adds."""
    numbered = [row for row in rows if len(row) > 1 and _strip_punctuation(row[0]).isdecimal()]
    numbers = [int(_strip_punctuation(row[0])) for row in numbered]
    if len(numbers) < 2 or numbers not in ([*range(n, n + len(numbers))] for n in (0, 1)):
        return rows
    return [row[1:] if row in numbered else row for row in rows]


def _is_described_gene(row: list[str]) -> bool:
    """Return whether the tokens of ``row`` are one gene followed by prose or by numbers."""
    first, *rest = map(_strip_punctuation, row)
    if first.islower() or (row[0].endswith(":") and _LABEL.match(row[0]) and len(first) > 6):
        return False
    rest = [word for word in rest if word and word not in _STOP_WORDS]
    words = filter(str.isalpha, rest)
    has_prose = any(word.islower() or (word.istitle() and first.isupper()) for word in words)
    has_only_numbers = all(map(_NUMBER.fullmatch, rest)) and not first.isdecimal()
    return bool(rest) and (has_only_numbers or has_prose)


def _has_descriptions(rows: list[list[str]]) -> bool:
    """Return whether ``rows`` of tokens list one gene each, mostly followed by a description."""
    long_rows = [row for row in rows if len(row) > 1]
    described_count = sum(map(_is_described_gene, long_rows))
    gene_like_count = sum(not _strip_punctuation(row[0]).islower() for row in rows)
    return (
        len(rows) >= 3
        and 2 * described_count > len(long_rows)
        and gene_like_count >= 0.8 * len(rows)
        and (described_count > 1 or len(rows[0]) == 1)
    )
