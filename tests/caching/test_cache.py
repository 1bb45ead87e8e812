import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from langchain_core.language_models import FakeListChatModel, FakeListLLM

from likewise import Cache, LikewiseError, Matcher
from likewise.caching.guard import evidence, fit_guard
from likewise.caching.langchain import LangChainCache
from likewise.search.vectors import unit
from tests.server.running import started
from tests.tiny import HEADLINES, ROOT, WORDS

NOUNS = [word for word in WORDS if len(word) > 4]


@pytest.fixture
def cache(backbone, tmp_path):
    return Cache(tmp_path / "cache", backbone)


def worded(topic, generator):
    """Six of the topic's eight words."""
    return " ".join(sorted(generator.sample(NOUNS[8 * topic : 8 * topic + 8], 6)))


@pytest.fixture
def taught(backbone, tmp_path):
    cache, generator = Cache(tmp_path / "taught", backbone, max_error=0.2), random.Random(0)
    for at in range(160):
        cache.put(worded(at % 16, generator), at % 16)
    return cache


def test_without_evidence_only_the_same_question_hits(cache):
    assert cache.get("Is gate 12 open?") is None and not cache.folder.exists()
    cache.put("Is gate 12 open?", {"say": "yes"})
    hit = cache.get("  is gate 12  open")
    assert (hit.answer, hit.question, hit.probability) == ({"say": "yes"}, "Is gate 12 open?", 1)
    assert cache.get("Is gate 21 open?") is None and cache.get("Is gate 12 open today?") is None
    assert cache.stats() == {"rows": 1, "hits": 1, "misses": 3}


def test_it_learns_from_its_rows_and_from_feedback_and_refuses_a_near_miss(taught):
    hits = [taught.get(" ".join(sorted(NOUNS[8 * topic : 8 * topic + 8]))) for topic in range(16)]
    assert sum(map(bool, hits)) >= 8 and all(hit.answer == topic for topic, hit in enumerate(hits) if hit)
    hit = next(filter(None, hits))
    taught.put(f"{hit.asked} 12", hit.answer)
    assert taught.get(f"{hit.asked} 13") is None and taught.get(hit.asked, scope="other") is None
    taught.feedback(hit, right=False)
    assert taught.get(hit.asked) is None


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_holds_on_new_questions_of_which_a_fifth_have_no_answer(seed):
    generator = np.random.default_rng(seed)
    centres, groups, asked = (
        generator.normal(size=(50, 16)),
        generator.integers(40, size=1500),
        generator.integers(50, size=3000),
    )
    known, new = (unit(centres[each] + 0.5 * generator.normal(size=(len(each), 16))) for each in (groups, asked))
    guard, places = fit_guard(known, groups, 0.02), np.argsort(-new @ known.T)[:, :40]
    is_hit = guard.logits(evidence(np.take_along_axis(new @ known.T, places, 1), groups[places])) >= guard.threshold
    is_wrong = groups[places[:, 0]] != asked
    assert is_hit.mean() > 0.2 and is_wrong[is_hit].mean() <= 0.02 < is_wrong.mean()


def test_scopes_are_apart_and_rows_are_replaced_and_deleted(cache):
    scopes = [None, "", "null", "1", "1.0"]
    for at, scope in enumerate(scopes):
        cache.put("My balance?", at, scope)
    assert [cache.get("My balance?", scope).answer for scope in scopes] == [0, 1, 2, 3, 4]
    cache.put("my balance", "a private sum", "1")
    assert cache.get("My balance?", "1").answer == "a private sum" and len(cache) == 5
    assert [cache.delete("My balance?", "1") for _ in range(2)] == [True, False]
    assert b"private sum" not in (cache.folder / "rows.sqlite").read_bytes()


def test_rows_expire_and_the_oldest_are_evicted(backbone, tmp_path, monkeypatch):
    cache = Cache(tmp_path / "cache", backbone, ttl=60, max_rows=3)
    for text in HEADLINES[:5]:
        cache.put(text, text)
    assert [bool(cache.get(text)) for text in HEADLINES[:5]] == [False, False, True, True, True]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert cache.get(HEADLINES[4]) is None and len(cache) == 0


def test_bad_input_and_another_index_are_refused(cache, backbone, tmp_path):
    for arguments in (("", "a"), ("q", None), ("q", object()), ("q", "a", 7)):
        with pytest.raises(LikewiseError):
            cache.put(*arguments)
    Matcher.from_pretrained(backbone).index(["storm"]).save(tmp_path / "index")
    with pytest.raises(LikewiseError, match="no cache"):
        Cache(tmp_path / "index")


def test_threads_and_processes_share_it_and_a_put_survives_a_kill(cache):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: cache.put(text, text), HEADLINES[:20]))
    script = (
        "import likewise, os, sys; c = likewise.Cache(sys.argv[1]); c.put('toy', 1); c.delete(sys.argv[2]); os._exit(9)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, cache.folder, HEADLINES[0]], cwd=ROOT, check=False).returncode
        == 9
    )
    assert cache.get("toy").answer == 1 and cache.get(HEADLINES[0]) is None and len(cache) == 20


def test_langchain_keeps_models_settings_and_system_prompts_apart(cache):
    chat = FakeListChatModel(responses=list("abcdef"), cache=LangChainCache(cache))
    system = " ".join(HEADLINES)

    def said(prompt, question, **settings):
        return chat.invoke([("system", prompt), ("human", question)], **settings).content

    assert [
        said(system, "Is gate 12 open?"),
        said(system, "is gate 12 open"),
        said(system, "Is gate 21 open?"),
    ] == list("aab")
    assert [said("Be brief.", "Is gate 12 open?"), said(system, "Is gate 12 open?", stop=["x"])] == list("cd")
    plain = FakeListLLM(responses=list("xyz"), cache=LangChainCache(cache, scope="tenant"))
    assert [plain.invoke(prompt) for prompt in ("[1]", "[1]", "Storm?")] == list("xxy")
    plain.cache.clear()
    assert len(cache) == 4


def test_it_is_served(backbone, tmp_path):
    with started("serve", tmp_path / "cache", "--cache") as (_, address):

        def post(route, **body):
            return httpx.post(f"{address}/cache/{route}", json={"question": "Is it open?"} | body, timeout=60)

        assert post("put", answer="Yes", scope="a").status_code == 200
        assert [post("get", scope=scope).json()["hit"] is None for scope in "ab"] == [False, True]
        assert post("get", tenant="a").status_code == 422
        post("feedback", answer="Yes", scope="a", right=False)
        assert post("get", scope="a").json()["hit"] is None and post("delete", scope="a").json()["removed"]
        assert httpx.get(f"{address}/cache/stats").json() == {"rows": 0, "hits": 1, "misses": 2}
