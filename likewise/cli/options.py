"""Every argument and flag, declared once. Python's keywords are the flags' names."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, get_args

from typer import Argument, Option
from typer.core import TyperCommand

from ..errors import LikewiseError
from ..kinds.kind_registry import FLAGGED_KINDS, KINDS
from ..training.recipe import Recipe

Model = Annotated[str, Argument(help="A model, ensemble or export: a folder or a Hub id.")]
Files = Annotated[list[str], Argument(help="Files, - for standard input, or Hub data sets.")]
IndexFolder = Annotated[str, Argument(help="A folder made by `index`.")]
OutputFolder = Annotated[str, Option("--output", "-o", help="The folder to write.")]
OutputFile = Annotated[
    str | None, Option("--output", "-o", help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file. Default: stdout.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
RequiredDev = Annotated[list[str], Option(help="Labelled pairs that no model was trained on. Repeatable.")]
Thresholds = Annotated[
    list[str] | None, Option(metavar="P|HEAD=P", help="Decide at this probability, and not at the saved one.")
]


def after_model(names: str, text: str) -> Any:
    model = (
        "MODEL is a folder or a Hub id: a model, an ensemble, an export or a sentence encoder. Default: the starter."
    )
    return Argument(metavar=f"[MODEL] {names}", help=f"{text} {model}", show_default=False)


ModelAndFile = Annotated[list[str], after_model("FILE", "A file, - for standard input, or a Hub data set.")]


def _value(kind: Any, text: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(help=text, metavar=metavar)]


def _repeatable(text: str, metavar: str | None = None) -> Any:
    return _value(list[str], f"{text} Repeatable.", metavar)


def _switch(name: str, text: str) -> Any:
    return Annotated[bool | None, Option(f"--{name.replace('_', '-')}", help=text)]


def _of_recipe(name: str) -> Any:
    field = Recipe.model_fields[name]
    text = field.description or ""
    if isinstance(field.default, list | dict):
        return _repeatable(text)
    text += (
        ""
        if field.default is None
        else f" Default: {str(field.default).lower() if isinstance(field.default, bool) else field.default}."
    )
    return _value(bool, text) if bool in (field.annotation, *get_args(field.annotation)) else _value(str, text, "VALUE")


FLAGS = {
    "dev": _repeatable("Pairs to calibrate or measure on."),
    "exclude": _repeatable("Leave out whatever also stands in this file."),
    "recipe": _value(str, "default, best, quick, sohu, quora, or a YAML file.", "NAME|FILE"),
    "start_from": _value(str, "A likewise model to go on from, with its heads.", "MODEL"),
    "directional": _switch("directional", "The order of the texts matters, as in entailment."),
    "replay": _repeatable("A second set of pairs to mix into training."),
    "seeds": _value(str, "Train an ensemble, a member for each seed.", "1,2,3"),
    "folds": _value(int, "Train an ensemble, a member for each fold."),
    "report_to": _repeatable("One of the Trainer's loggers, such as tensorboard."),
    "resume": _switch("resume", "Go on with a run that was stopped."),
    "overwrite": _switch("overwrite", "Replace what stands at --output."),
    "allow_pickle": _switch("allow_pickle", "Accept a backbone that has only a pytorch_model.bin."),
    "best_f1": _switch("best_f1", "Drop the model's goal, and choose thresholds for the best F1."),
    "rule": _value(str, "How the members' answers combine. Default: mean.", "mean|vote"),
    "keep_all": _switch("keep_all", "Use every model; don't search for the best set."),
    "layers": _value(int, "The student's layers. Default: two thirds of the teacher's."),
    "width": _value(float, "The share of each feed-forward block that the student keeps. Default: a third."),
    "mine": Annotated[float | None, Option(min=0, help="Pairs to mine for each pair given. Default: 1.")],
    "int8": _switch("int8", "Quantise the encoder."),
    "public": _switch("public", "Let anyone see it."),
    "revision": _value(str, "The branch to commit to."),
    "labels": _value(str, "Answers, as `label` saves them. They are obeyed, and improve the rest.", "FILE"),
    "pair": _repeatable(
        "Two columns that hold the same thing. Default: by name, or else by their values.", "LEFT=RIGHT"
    ),
    "type": _repeatable(
        "What a column holds: person, company, name, address, phone, email, url, date, identifier, amount or text. "
        "Default: recognised from its values.",
        "FIELD=TYPE",
    ),
    "equal": _repeatable("Two records that both have this field, and differ in it, never match.", "FIELD"),
    "many": _switch("many", "Let a record have several partners."),
    "quick": _switch("quick", "Judge only the closest pairs, and so miss the loosest duplicates."),
    "against": _value(str, "Another model, for a paired comparison."),
    "device": _value(str, "Such as cpu, cuda:1 or mps. Default: a GPU, if there is one."),
    "dtype": _value(
        str,
        "The encoder's arithmetic: float32, bfloat16, float16 or int8. Default: half on CUDA, and on a CPU int8 if no "
        "model is named.",
    ),
    "fast": _switch("fast", "Leave out the reader, and on a CPU run in int8. More near misses slip through."),
    "ray": _value(str, "Share the encoding and judging among a Ray cluster: its address, or auto.", "ADDRESS"),
    "reader": _value(str, "A pretrained cross-encoder that reads in place of the default ones.", "MODEL"),
    "glossary": _value(str, "Your own terms: rows of a phrase, another phrase, and same or different.", "FILE"),
    "verbatim": _switch("verbatim", "In CSV, put no apostrophe before a cell that a spreadsheet would run."),
    "text": _repeatable("The column of the texts, by name or number. Several are joined."),
    "id": _value(str, "The column of your ids. Default: one named like 'id'."),
    "text_a": _repeatable("The column of the first text, by name or number. Several are joined."),
    "text_b": _repeatable("The column of the second text."),
    "label": _repeatable("A column of yes/no labels."),
    "positive": _repeatable("The labels that mean yes: '3,5', 'ENTAILMENT' or '>=4'."),
    **{kind: _repeatable(f"A column of {KINDS[kind].holds}.", "COLUMN") for kind in FLAGGED_KINDS},
    "encoding": _value(str, "The files' encoding, such as gbk. Default: UTF-8, or else detected."),
    "header": _value(bool, "Whether there is a header. Default: detected."),
    "sheet": _value(str, "The sheet of an xlsx file, by name or number."),
    **{name: _of_recipe(name) for name in Recipe.model_fields},
}
TABLE = ("encoding", "header", "sheet")
TEXTS = ("text", *TABLE)
PAIRS = ("text_a", "text_b", *TABLE)
LABELLED_PAIRS = ("label", "positive", *FLAGGED_KINDS, *PAIRS)
DECIDING_HEAD = "The head that decides, if the model has several. Default: all must say yes."
FIELDS = ("pair", "type", "equal")
PLACEMENT = ("device", "dtype", "fast", "reader", "glossary")
RECIPE = ("recipe", *sorted(Recipe.model_fields, key=lambda name: name not in Recipe.__annotations__))

Command = Callable[..., None]


def takes(*names: str, **own: str) -> Callable[[Command], Command]:
    """Give a command these of `FLAGS`. Those that the user gave arrive as its last, `**`, parameter.

    `own` has the help of flags that take one value, and mean something else here than in `FLAGS`.
    """
    flags = {name: FLAGS[name] for name in names} | {name: _value(str, text, "VALUE") for name, text in own.items()}

    def with_flags(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if name not in flags or value not in (None, [])})

        *explicit, _ = signature(command).parameters.values()
        added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in flags.items()]
        vars(run)["__signature__"] = signature(command).replace(parameters=[*explicit, *added])
        return run

    return with_flags


def taken_out(flags: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: flags.pop(name) for name in names if name in flags}


def parse_thresholds(given: list[str] | None) -> float | dict[str, float] | None:
    try:
        if given and len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        return {head: float(value) for head, value in (item.rsplit("=", 1) for item in given or ())} or None
    except ValueError:
        raise LikewiseError(
            "Write --threshold as one probability, such as 0.8, or as HEAD=0.8 for each head."
        ) from None


def _readings(value: str) -> list[Any]:
    """The command line has no types, so `true` or `5` stands for the text and for the JSON value."""
    try:
        return [value, json.loads("null" if value == "None" else value)]
    except ValueError:
        return [value]


def parse_fields(given: list[str] | None) -> dict[str, list[Any]]:
    """A field may have any of its values, or else lie within all of its bounds."""
    fields, ranges = dict[str, list[Any]](), dict[str, dict[str, str]]()
    for item in given or ():
        if not (parts := re.fullmatch(r"(?s)(.*?)(=|[<>]=?)(.*)", item)):
            raise LikewiseError(f"Write --where as FIELD=VALUE or as 'FIELD>=VALUE', and not as {item!r}.")
        name, sign, value = parts.groups()
        if sign == "=":
            fields.setdefault(name, []).extend(_readings(value))
        else:
            ranges.setdefault(name.strip(), {})[sign] = value.strip()
    for name, bounds in ranges.items():
        fields.setdefault(name, []).append(bounds)
    return fields


class OnceEach(TyperCommand):
    """Refuses a flag that takes one value and is given twice: the first would be dropped without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for parameter, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (parameter.multiple or getattr(parameter, "is_flag", True)):
                raise LikewiseError(f"{parameter.opts[0]} is given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)
