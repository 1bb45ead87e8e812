"""What each route takes, and how much."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, StrictStr

from ..tables.options import MAX_TEXT_CHARACTERS

MAX_BODY_BYTES = 2_000_000
MAX_ITEMS = 1024
MAX_REQUESTS_AT_ONCE = 512
MAX_HITS = 100
MAX_EXPLAINED_CHARACTERS = 20_000
# A body has this long to arrive, and longer for as long as it keeps up this rate.
BODY_SECONDS = 10
LEAST_BYTES_A_SECOND = 50_000


def _at_most(limit: int) -> AfterValidator:
    """pydantic's own limit refuses half of an emoji, which JSON that was cut can hold."""

    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"a text may have at most {limit:,} characters")
        return text

    return AfterValidator(check)


Text = Annotated[str, _at_most(MAX_TEXT_CHARACTERS)]
ExplainedText = Annotated[str, _at_most(MAX_EXPLAINED_CHARACTERS)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Deciding(BaseModel):
    """A misspelt field is refused: a threshold that was passed over would give other answers without a word."""

    model_config = ConfigDict(extra="forbid")
    threshold: Probability | dict[str, Probability] | None = Field(
        None, description="For all heads, or by head.", examples=[None]
    )


class Predict(Deciding):
    pairs: list[tuple[Text, Text]] = Field(description="Pairs of texts.", examples=[[["Is it open?", "Is it shut?"]]])


class Explain(Deciding):
    text_a: ExplainedText = Field(description="The first text.", examples=["Take 10 mg"])
    text_b: ExplainedText = Field(description="The second text.", examples=["Take 100 mg"])


class Rerank(BaseModel):
    query: Text = Field(description="The text to compare the others with.")
    texts: list[Text] = Field(description="The texts to rank.")
    return_text: bool = Field(False, description="Give each text back with its score.")
    raw_scores: bool = Field(False, description="Give logits in place of probabilities.")
    truncate: bool | None = Field(None, description="If false, a text that can't be read whole is refused.")
    truncation_direction: Literal["Right", "right", "Left", "left"] = Field("Right", description="Only ends are cut.")


class Search(Deciding):
    queries: list[Text] = Field(description="The texts to look for.", examples=[["Is it open?"]])
    top_k: int = Field(10, ge=1, le=MAX_HITS, description="The most hits for each.")
    candidates: int | None = Field(None, ge=1, le=MAX_ITEMS, description="Judge this many of the nearest texts.")
    where: dict[str, Any] = Field(
        {}, description='For each field: a value, a list of values, or a range such as {">": 5}.', examples=[{}]
    )


class NewRow(BaseModel):
    """Any other key is one of the row's fields."""

    model_config = ConfigDict(extra="allow")
    text: Text
    id: StrictStr | StrictInt | None = None


class Add(BaseModel):
    model_config = ConfigDict(extra="forbid")
    rows: list[NewRow] = Field(description="Each has a text, perhaps an id, and any other fields.")
