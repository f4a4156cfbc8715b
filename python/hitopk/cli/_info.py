"""`hitopk info`: what a taxonomy's file or a model holds."""

from pathlib import Path
from typing import Annotated, Any

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk.cli import _options as opt
from hitopk.cli._command import Argument, Option
from hitopk.cli._console import printable
from hitopk.cli._taxonomy_options import TaxonomyOptions, example, summary
from hitopk.serving._model import load_to_describe


def info(
    file: Annotated[Path, Argument(help="A taxonomy's file, or a saved model.")],
    dag: Annotated[bool, Option("--dag", help="Let a node have several parents.")] = False,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(help="The encoding of a text file.")] = None,
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="What separates the cells.")
    ] = None,
    header: Annotated[
        int | None, Option(min=0, metavar="LINE", help="The line of the header, or 0 for none.")
    ] = None,
    *,
    options: TaxonomyOptions,
) -> None:
    """Show how a taxonomy's file is read, or what a model takes and gives."""
    given: dict[str, Any] = {
        "sheet": sheet,
        "encoding": encoding,
        "delimiter": delimiter,
        "header": header,
    }
    options = options._replace(**{name: x for name, x in given.items() if x is not None})
    if not _is_model(file):
        found = options.read(file, dag=dag, announce=False)
        facts = {"Layout": [opt.with_flags(found.layout)], **_shape(found.taxonomy)}
        if found.descriptions:
            facts["Described"] = [f"{len(found.descriptions):,} nodes"]
    elif dag or options != TaxonomyOptions():
        raise ValueError(f"{file} is a model, and these options are for a taxonomy's file")
    else:
        facts = _model(file)
    for title, lines in facts.items():
        for place, line in enumerate(lines):
            print(f"{'' if place else title:<11}{printable(line)}")


def _is_model(file: Path) -> bool:
    """Whether a file starts as safetensors do: a length of eight bytes, then a JSON object."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(9)[4:] == b"\0\0\0\0{"


def _shape(taxonomy: Taxonomy) -> dict[str, list[str]]:
    paths = dict.fromkeys(example(taxonomy, i / 4) for i in range(5))
    return {"Taxonomy": [summary(taxonomy)], "Paths": list(paths)}


def _model(file: Path) -> dict[str, list[str]]:
    model = load_to_describe(file)
    costs, fit = model.decoder.costs, model._fit
    encoder = model.encoder_name or fit.get("encoder")
    rules = ["an index"] * model._has_index
    rules += [f"a proved precision of {fit['precision']:g}"] if fit.get("proof") else []
    inputs = [f"{name} ({kind})" for name, kind in model.inputs.items()]
    return {
        "Inputs": ["a text"] if model.inputs == {0: "text"} else inputs,
        "Encoder": [f"{encoder}{', distilled' * bool(fit.get('distill'))}"] if encoder else [],
        "Classes": [f"{len(model.classes):,}"],
        "Costs": [", ".join(f"{x:g}" for x in costs) if costs else "a weight for each node"],
        "Codes by": rules,
        **_shape(model.taxonomy),
    }
