"""A `Cache` as LangChain's cache. It needs langchain-core."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.messages import message_to_dict, messages_from_dict
from langchain_core.outputs import ChatGeneration, Generation

from .cache import Cache

_PREFIX = "langchain "


def _split(prompt: str) -> tuple[Any, str]:
    """A chat's last message is the question, if it is a person's text. All else is its context."""
    with suppress(ValueError, TypeError, KeyError, IndexError):
        messages = json.loads(prompt)
        if messages[-1]["lc"]:
            last = messages[-1]["kwargs"]
            if last["type"] == "human" and isinstance(last["content"], str) and last["content"].strip():
                return messages, last.pop("content")
            return messages, "no question"
    return None, prompt if prompt.strip() else "no question"


def _saved(generation: Generation) -> dict[str, Any]:
    """Without ids and counts of tokens, which would make equal answers differ."""
    if not isinstance(generation, ChatGeneration):
        return {"text": generation.text}
    message = message_to_dict(generation.message)
    message["data"] |= {"id": None, "usage_metadata": None, "response_metadata": {}}
    return {"message": message}


def _restored(saved: dict[str, Any]) -> Generation:
    if "text" in saved:
        return Generation(text=saved["text"])
    return ChatGeneration(message=messages_from_dict([saved["message"]])[0])


class LangChainCache(BaseCache):
    """The model, its settings and the earlier messages are part of the scope, and so is your own `scope`."""

    def __init__(self, cache: Cache, scope: str = "") -> None:
        self.cache, self._prefix = cache, f"{_PREFIX}{json.dumps(scope)} "

    def _asked(self, prompt: str, llm_string: str) -> tuple[str, str]:
        context, question = _split(prompt)
        return question, self._prefix + hashlib.sha256(json.dumps([llm_string, context]).encode()).hexdigest()

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        hit = self.cache.get(*self._asked(prompt, llm_string))
        return None if hit is None else [*map(_restored, hit.answer)]

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        question, scope = self._asked(prompt, llm_string)
        self.cache.put(question, [*map(_saved, return_val)], scope)

    def clear(self, **kwargs: Any) -> None:
        self.cache.clear(self._prefix)
