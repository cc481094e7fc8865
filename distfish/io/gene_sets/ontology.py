"""Read gene sets from Gene Ontology annotations (GAF) and the ontology itself (OBO)."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, format_examples, normalize_gene_name
from distfish.system.files import open_text, translate_errors

log = logging.getLogger(__name__)

type Stanza = dict[str, list[str]]
"""The values of one ``[Term]`` of an OBO file, by tag."""

_TAG = re.compile(
    r"^(id|name|alt_id|is_a|relationship|is_obsolete|replaced_by): *(.*?)(?: [{!].*)?$",
    re.MULTILINE,
)
"""A relevant tag and its value, without trailing modifiers or comments."""
_RELEASE = re.compile(r"!? *(?:data-version|date[- ]generated|generated): *(\S[^\t]*)", re.I)
_MIN_GAF_COLUMNS = 11
"""The columns up to the synonyms. Spreadsheets and editors drop trailing empty columns."""


def read_go(annotations: Any, ontology: Any) -> dict[str, BaitSet]:
    """Return a gene set named ``name (GO:id)`` for each term, including its descendants' genes.

    ``annotations`` is the URI of a GAF file, and ``ontology`` that of an OBO file.
    """
    with translate_errors(ontology):
        terms, current_ids = _read_obo(ontology)
    with translate_errors(annotations):
        term_genes, spellings = _read_gaf(annotations)
    unknown = sorted(term_genes.keys() - current_ids.keys())
    if len(unknown) == len(term_genes):
        raise InputError(f"No term of {annotations} ({format_examples(unknown)}) is in {ontology}.")
    if unknown:
        log.warning(
            "Left out %d of the %d terms of %s, which are missing or obsolete in %s: %s.",
            *(len(unknown), len(term_genes), annotations, ontology, format_examples(unknown)),
        )
    members: dict[str, set[str]] = defaultdict(set)
    for annotated_term in term_genes.keys() & current_ids.keys():
        for term in _find_ancestors(current_ids[annotated_term], terms):
            members[term] |= term_genes[annotated_term]
    names = {term: f"{stanza.get('name', [term])[0]} ({term})" for term, stanza in terms.items()}
    return {
        names[term]: BaitSet(names[term], tuple(spellings[gene] for gene in sorted(members[term])))
        for term in sorted(members.keys() & names.keys())
    }


def read_release(uri: Any) -> str | None:
    """Return the release in the header of the OBO or GAF file at ``uri``, if it states one."""
    with translate_errors(uri), open_text(uri) as file:
        matches = map(_RELEASE.match, islice(file, 100))
        return next((match[1].strip() for match in matches if match), None)


def _find_ancestors(term: str, terms: Mapping[str, Stanza]) -> set[str]:
    """Return the id ``term`` and the ids of its ancestors through ``is_a`` and ``part_of``."""
    ancestors = {term}
    stack = [term]
    while stack:
        stanza = terms.get(stack.pop(), {})
        parents = {*stanza.get("is_a", ()), *stanza.get("part_of", ())} - ancestors
        ancestors |= parents
        stack += parents
    return ancestors


def _iter_stanzas(uri: Any) -> Iterator[Stanza]:
    """Yield each ``[Term]`` of the OBO file at ``uri`` as a map from tag to values.

    A line ``relationship: part_of X`` gives the value ``X`` under the tag ``part_of``.
    """
    with open_text(uri) as file:
        blocks = re.split(r"^\[(\w+)\].*$", file.read(), flags=re.MULTILINE)
    for stanza_type, block in zip(blocks[1::2], blocks[2::2], strict=True):
        stanza = defaultdict(list)
        for tag, value in _TAG.findall(block) if stanza_type == "Term" else ():
            if tag == "relationship":
                tag, _, value = value.partition(" ")
            stanza[tag].append(value.strip())
        if "id" in stanza:
            yield dict(stanza)


def _read_obo(uri: Any) -> tuple[dict[str, Stanza], dict[str, str]]:
    """Return the non-obsolete terms by id, and a map from any resolvable id to its current id."""
    terms = {stanza["id"][0]: stanza for stanza in _iter_stanzas(uri)}
    active = {term: tags for term, tags in terms.items() if tags.get("is_obsolete") != ["true"]}
    if not active:
        raise InputError("it defines no [Term]. An ontology is an OBO file, such as go-basic.obo.")
    successors = {old: term for term, stanza in terms.items() for old in stanza.get("alt_id", [])}
    for term in terms.keys() - active.keys():
        # Several replacements mean that the term was split, and an annotation may fit only one.
        if len(terms[term].get("replaced_by", [])) == 1:
            successors[term] = terms[term]["replaced_by"][0]
    current_ids = {term: term for term in active}
    while resolved := [
        old for old, new in successors.items() if new in current_ids and old not in current_ids
    ]:
        current_ids |= {old: current_ids[successors[old]] for old in resolved}
    return active, current_ids


def _read_gaf(uri: Any) -> tuple[dict[str, set[str]], dict[str, tuple[str, ...]]]:
    """Read the GAF file at ``uri``: return the gene symbols by GO id, and the names by symbol.

    A gene's names are its symbol, then the ids and synonyms that no other gene has. Annotations
    with the qualifier NOT are skipped.
    """
    term_genes, aliases = defaultdict(set), defaultdict(set)
    with open_text(uri) as file:
        for line_number, line in enumerate(file, 1):
            row = [cell.strip(' "\n') for cell in line.split("\t")]
            if not any(row) or row[0].startswith("!"):
                continue
            if len(row) < _MIN_GAF_COLUMNS or not row[2] or ":" not in row[4]:
                raise InputError(
                    f"line {line_number:,} ({line.strip()[:60]!r}) is not a GAF row, which has "
                    "tab-separated columns with a symbol in the third and a term id in the fifth."
                )
            aliases[row[2]].update([row[1], *row[10].split("|")])
            if "NOT" not in row[3].upper().split("|"):
                term_genes[row[4]].add(row[2])
    if not term_genes:
        raise InputError("it contains no annotations.")
    # One gene's former name is often another's symbol, so keep only names that are unique.
    gene_counts = Counter(
        name
        for symbol, names in aliases.items()
        for name in set(map(normalize_gene_name, {symbol, *names}))
    )
    return term_genes, {
        symbol: (
            symbol,
            *sorted(n for n in names - {symbol, ""} if gene_counts[normalize_gene_name(n)] == 1),
        )
        for symbol, names in aliases.items()
    }
