"""What `fit` and `audit` have in common: from options and tables to a classifier and its rows."""

import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import hitopk
from hitopk._core import MOST_ENTRY_BYTES
from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.progress import progress
from hitopk.cli import _options as opt
from hitopk.cli._columns import InputOptions, LabelledTable, LabelOptions, labels_of, read_labelled
from hitopk.cli._command import Option
from hitopk.cli._table_options import TableOptions, own_options
from hitopk.cli._taxonomy_options import TaxonomyOptions
from hitopk.io._labels import NodeFinder
from hitopk.io._names import fold
from hitopk.io._output import EXPORT_COLUMNS, distinct
from hitopk.io._source import warn
from hitopk.io._table import Reading, open_table
from hitopk.io.taxonomy.guess._choice import code_levels_for
from hitopk.metrics._truths import as_pairs
from hitopk.serving._encoder import Encoder
from hitopk.serving._model import load_to_describe


class Training(NamedTuple):
    """An unfitted classifier, and what it is to learn from."""

    classifier: Any
    tables: list[LabelledTable]
    X: list[dict[str, Any]]
    y: list[Any]
    entries: dict[str, set[Any]]
    record: dict[str, Any]
    """What the command adds to the file's account of how it was fitted."""
    picked: list[bool]
    """Which rows come from the service's picks, beside other tables."""


class TrainingOptions(NamedTuple):
    """The options that say what model to train."""

    labels: LabelOptions
    inputs: InputOptions
    file: TaxonomyOptions
    tables: TableOptions
    like: Annotated[
        Path | None,
        Option(
            metavar="MODEL",
            help="Reuse this model's columns, taxonomy and options, unless you pass others.",
        ),
    ] = None
    taxonomy: Annotated[Path | None, Option(help="The file that the labels are ids of.")] = None
    description: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="A column of definitions or synonyms in the taxonomy. Repeat it for more.",
        ),
    ] = None
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME", help="A sentence-transformers or model2vec model, by name or folder."
        ),
    ] = None
    encoder_prompt: Annotated[
        str | None,
        Option(metavar="TEXT", help="What goes before each text, such as 'query: ' for e5."),
    ] = None
    distill: Annotated[
        bool, Option(help="Put a small, fast copy of the encoder in the model's file.")
    ] = False
    costs: opt.Costs = None
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="How many cores to train on. By default all.")
    ] = None

    def prepare(
        self, paths: Sequence[Path], index: tuple[Path, Reading] | None = None, **rules: Any
    ) -> Training:
        """Read the tables, and set up a classifier for them. `rules` are more of its parameters."""
        classifier, labels, record = self._classifier(rules)
        kinds, tree, sep = classifier.inputs, classifier.taxonomy, classifier.sep
        has_text = "text" in (kinds or {}).values()
        if not paths and not index:
            if self.labels.label or self.inputs.category or self.inputs.number:
                raise ValueError(
                    "--label, --category and --number need a table, whose columns they name"
                )
            if tree is None:
                raise ValueError(
                    "give a table of labelled rows, or a --taxonomy to learn the names of"
                )
            classifier.set_params(inputs=kinds or {"text": "text"})
        elif not labels.label:
            raise ValueError("name the column of labels, with --label")
        elif not kinds:
            raise ValueError("name a column to learn from, with --text, --category or --number")
        elif not has_text:
            for flag, given in {
                "--description": self.description,
                "--encoder": self.encoder,
                "--index": index,
            }.items():
                if given:
                    raise ValueError(f"{flag} needs --text")

        reading, tables = self.tables.reading, []
        finder = tree and NodeFinder(tree, sep, record.get("notations"))
        exports = [len(paths) > 1 and _is_export(path) for path in paths]
        for path, is_export in zip(paths, exports, strict=True):
            # The options that describe a file are for the user's own tables.
            own = (
                (labels._replace(label_sep=""), Reading(decimal="."))
                if is_export
                else (labels, reading)
            )
            with progress(f"Reading {path.name}"):
                tables.append(read_labelled(path, kinds, own[0], own[1], finder, sep))
        first = next((name for name, kind in (kinds or {}).items() if kind == "text"), "")
        entries = []
        if index:
            with own_options("index", "sheet", "encoding"):
                entries = [read_labelled(index[0], {first: "text"}, labels, index[1], finder, sep)]
        found, tree = labels_of([*tables, *entries], labels, finder, sep, record.get("code_levels"))
        if self.like and finder is None:
            found, tree = _as_before(load_to_describe(self.like).classes, found, tree)
        X = [row for each in tables for row in each.features.records(each.rows)]
        y = [label for each in found[: len(tables)] for label in each]
        for name in kinds if tables else ():
            if not has_values(X, [name]):
                raise ValueError(
                    f"{tables[0].table.file}: the column {name!r} is empty in every labelled row"
                )
        settled = _entries(entries[0], first, found[-1]) if entries else {}
        classes = as_pairs([*y, *settled.values()]).labels + list(
            tree.classes if has_text or not paths else ()
        )
        _check_classes(paths[0] if paths else None, tree, classes, classifier)
        marks = zip(tables, exports, strict=True)
        picked = [is_export and not all(exports) for each, is_export in marks for _ in each.rows]
        return Training(classifier.set_params(taxonomy=tree), tables, X, y, settled, record, picked)

    def _classifier(self, rules: dict[str, Any]) -> tuple[Any, LabelOptions, dict[str, Any]]:
        """Return a classifier, where its labels are and how they are read. --like fills gaps."""
        if self.description and not self.taxonomy:
            raise ValueError(
                "--description names a column of a taxonomy's file, so pass --taxonomy"
            )
        if self.file.sep == "":
            raise ValueError("--sep cannot be empty")
        old = self.like and load_to_describe(self.like)
        before = old._fit if old else {}
        labels = self.labels.or_those_of(before)
        if old and not labels.label:  # The name that `hitopk export` then gives them.
            labels = labels._replace(label=["label"])
        found = self.file.read_optional(self.taxonomy, descriptions=self.description)
        tree, descriptions = found[:2] if found else (None, None)
        inputs = self.inputs
        if old and any(inputs):  # A kind that is not given keeps its columns.
            named = inputs.kinds(())
            kept = {
                x: kind for x, kind in old.inputs.items() if isinstance(x, str) and x not in named
            }
            inputs = InputOptions(
                *(
                    own or [x for x in kept if kept[x] == kind]
                    for kind, own in inputs._asdict().items()
                )
            )
        given: dict[str, Any] = rules | {
            "taxonomy": tree,
            "descriptions": descriptions or None,
            "inputs": inputs.kinds(labels.label or ()) or None,
            "costs": opt.parse_costs(self.costs),
            "sep": self.file.sep,
            "encoder": self.encoder,
            "encoder_prompt": self.encoder_prompt,
            "distill": self.distill or None,
            "n_jobs": self.jobs or -1,
        }
        given = {name: value for name, value in given.items() if value is not None}
        if given.get("precision") == 0:
            given |= {"precision": None, "min_depth": given.get("min_depth")}
        if tree is None and (self.file.levels or "code_levels" in before):
            given["taxonomy"] = None
        classifier = (
            hitopk.TextClassifier.like(old, **given) if old else hitopk.TextClassifier(**given)
        )
        if old and classifier.inputs is None:  # A model of plain texts reads the column "text".
            classifier.set_params(inputs={"text": "text"})
        if not all(isinstance(name, str) for name in classifier.inputs or ()):
            raise ValueError(
                f"{self.like} has no names for its columns. Name them with --text, --category "
                "or --number."
            )
        if classifier.encoder is not None:
            from hitopk._training.embedding import load_encoder

            loaded = load_encoder(
                classifier.encoder, classifier.encoder_prompt, distilled=classifier.distill
            )
            if isinstance(loaded, Encoder):
                loaded.memory = {}  # It keeps the vectors for every fit.
            classifier.set_params(encoder=loaded, verbose=sys.stderr.isatty())
        elif classifier.distill or classifier.encoder_prompt is not None:
            raise ValueError("--distill and --encoder-prompt need --encoder")
        record: dict[str, Any] = {"label_sep": labels.label_sep, "na": labels.na}
        record["notations"] = (found.notations if found else before.get("notations")) or None
        if classifier.taxonomy is None:
            record["code_levels"] = self.file.levels or (
                before.get("code_levels") if labels.label == before.get("labels") else None
            )
        record = {name: value for name, value in record.items() if value is not None}
        record["labels"] = labels.label or []
        record["taxonomy"] = "labels" if classifier.taxonomy is None else "given"
        return classifier, labels, record


def _as_before(classes: Any, found: list[list[Any]], tree: Taxonomy) -> tuple[Any, Taxonomy]:
    """Give a model whose classes were integers such labels again, where all the new ones are."""
    if not all(isinstance(x, int) for x in classes) or tree.depth > 1:
        return found, tree
    if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(x)) for x in tree.classes):
        return found, tree
    numbered = [
        [frozenset(map(int, x)) if isinstance(x, frozenset) else int(x) for x in labels]
        for labels in found
    ]
    return numbered, Taxonomy.from_paths(sorted(int(str(x)) for x in tree.classes))


def _is_export(path: Path) -> bool:
    """Whether `hitopk export` wrote a table."""
    if path.is_file():
        with (
            suppress(ValueError),
            warnings.catch_warnings(action="ignore"),
            open_table(path, (), Reading(header=1)) as table,
        ):
            own = table.columns[: -len(EXPORT_COLUMNS)]
            return table.columns == distinct(own, EXPORT_COLUMNS)
    return False


def has_values(records: Any, names: Any) -> bool:
    """Whether some row has a value in one of these columns."""
    return any(row[name] != "" and row[name] == row[name] for row in records for name in names)


def _entries(index: LabelledTable, column: str, labels: list[Any]) -> dict[str, set[Any]]:
    """Return each entry's labels. A text may have a row for each of several."""
    entries: dict[str, set[Any]] = {}
    for row, record, label in zip(
        index.rows, index.features.records(index.rows), labels, strict=True
    ):
        if (
            not fold(text := record[column])
            or len(text.encode(errors="replace")) > MOST_ENTRY_BYTES
        ):
            raise ValueError(
                f"{index.table.file}, line {row.line}: an entry must be a text of 1 to 4,096 bytes"
            )
        entries.setdefault(text, set()).update(label if isinstance(label, frozenset) else [label])
    return entries


def _check_classes(
    table: Path | None, taxonomy: Taxonomy, labels: list[Any], classifier: Any
) -> None:
    """Refuse, before any training, a single class or costs that do not suit the taxonomy."""
    classes, source = list(dict.fromkeys(labels)), table or "the taxonomy"
    if len(classes) < 2:
        what = "every row" if table else "its one class"
        raise ValueError(f"{source}: {what} is {classes[0]!r}, so there is nothing to learn")
    Decoder(taxonomy, classes=classes, costs=classifier.costs)
    if taxonomy.depth == 1:
        levels = opt.with_flags(code_levels_for(str(classes[0])[:6]))
        warn(
            f"{source}: no label holds {classifier.sep!r}, so there is one level, and K-H is the "
            "plain top-K. Pass --sep or --taxonomy, or a --label for each level. For codes that "
            f"begin with those of their groups, pass {levels}."
        )
