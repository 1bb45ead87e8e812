"""The arguments and flags that several commands share."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Argument, Option

Model = Annotated[str, Argument(help="A model, ensemble or export: a folder or a Hub id.")]
File = Annotated[str, Argument(help="A file, - for standard input, or a Hub data set.")]
Files = Annotated[list[str], Argument(help="Files, - for standard input, or Hub data sets.")]
OutputFolder = Annotated[str, Option("--output", "-o", help="The folder to write.")]
OutputFile = Annotated[
    str | None, Option("--output", "-o", help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file. Default: stdout.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what stands at --output.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Dev = Annotated[list[str] | None, Option(help="Pairs to calibrate and measure on. Repeatable.")]
RequiredDev = Annotated[list[str], Option(help="Labelled pairs that no model was trained on. Repeatable.")]
Exclude = Annotated[list[str] | None, Option(help="Leave out whatever also stands in this file. Repeatable.")]
Implies = Annotated[list[str] | None, Option(metavar="B:A", help="Yes for head B means yes for head A. Repeatable.")]

RecipeName = Annotated[str, Option(metavar="NAME|FILE", help="default, quick, sohu, quora, or a YAML file.")]
Backbone = Annotated[str | None, Option(help="A Hugging Face text encoder: a Hub id or a folder.")]
Epochs = Annotated[int | None, Option(help="The most passes over the data.")]
MaxLength = Annotated[
    int | None, Option(help="Tokens that the encoder sees at once; longer texts take several windows.")
]
BatchSize = Annotated[int | None, Option(help="Pairs in a step, over all processes.")]
LearningRate = Annotated[float | None, Option(help="The encoder's rate.")]
Seed = Annotated[int | None, Option(help="Seeds the split, the order and the weights.")]
Precision = Annotated[float | None, Option(help="Choose thresholds for this precision, not for the best F1.")]
Resume = Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")]
AllowPickle = Annotated[bool, Option("--allow-pickle", help="Accept a backbone that has only a pytorch_model.bin.")]

_READING = {
    "text": Annotated[str | None, Option(help="The column of the texts, by name or number.")],
    "id": Annotated[str | None, Option(help="The column of your ids. Default: one named like 'id'.")],
    "text_a": Annotated[str | None, Option(help="The column of the first text, by name or number.")],
    "text_b": Annotated[str | None, Option(help="The column of the second text.")],
    "label": Annotated[list[str] | None, Option(help="A column of labels. Repeatable.")],
    "positive": Annotated[list[str] | None, Option(help="The labels that mean yes: '3,5', 'ENTAILMENT' or '>=4'.")],
    "encoding": Annotated[str | None, Option(help="The files' encoding, such as gbk. Default: detected.")],
    "header": Annotated[
        bool | None, Option("--header/--no-header", help="Whether there is a header. Default: detected.")
    ],
}
PAIRS = ("text_a", "text_b")
LABELLED_PAIRS = (*PAIRS, "label", "positive")

Command = Callable[..., None]


def reads(*columns: str) -> Callable[[Command], Command]:
    """Give a command the flags for these columns, the encoding and the header. They arrive as its `**reading`."""

    def with_flags(command: Any) -> Command:
        *own, _ = signature(command).parameters.values()
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_READING[name])
            for name in (*columns, "encoding", "header")
        ]
        command.__signature__ = signature(command).replace(parameters=[*own, *added])
        return command

    return with_flags


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()`, less the flags that were left out. Python's keywords are the flags' names."""
    flags = arguments | arguments.get("reading", {})
    return {name: value for name, value in flags.items() if value is not None and name != "reading"}
