import asyncio
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.postprocessor.tei_rerank import TextEmbeddingInference
from playwright.sync_api import expect
from scipy.special import logit

from likewise import Index, Matcher
from likewise.server import requests
from likewise.server.serving import serving_app
from tests.server.running import fits, page_at, started
from tests.tiny import HEADLINES, PAIRS

MARKUP = "<img src=x onerror=alert(1)> 😀 storm"


@pytest.fixture(scope="module")
def bi(trained):
    return Matcher.from_pretrained(trained("bi"))


@pytest.fixture(scope="module")
def client(bi, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "index"
    bi.index([*HEADLINES, MARKUP], fields=[{"note": MARKUP}] * 163).save(folder)
    with started("serve", folder) as (_, address), httpx.Client(base_url=address, timeout=60) as client:
        yield client


def in_process(served, talk, **settings):
    async def run():
        transport = httpx.ASGITransport(serving_app(served, **settings))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await talk(client)

    return asyncio.run(run())


def test_answers_equal_the_matchers_whoever_else_is_calling(client, bi):
    batches = [[pair] for pair in PAIRS[:60]] + [PAIRS * 2, []]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda pairs: client.post("/predict", json={"pairs": pairs}).json(), batches))
    for pairs, reply in zip(batches, replies, strict=True):
        expected = bi.predict(pairs)
        np.testing.assert_allclose(np.reshape(reply["probabilities"], (-1, 2)), expected.probabilities, atol=1e-5)
        assert (reply["heads"], reply["answers"]["topic"]) == (bi.heads, expected.answers["topic"].tolist())
    assert 'likewise_request_seconds_count{route="/predict",status="200"}' in client.get("/metrics").text


def test_a_real_rerank_client_works(client, bi):
    scores = bi.predict([(HEADLINES[0], text) for text in HEADLINES[:30:5]]).probabilities.mean(1)
    reranker = TextEmbeddingInference(top_n=3, base_url=str(client.base_url))
    nodes = reranker.postprocess_nodes(
        [NodeWithScore(node=TextNode(text=text)) for text in HEADLINES[:30:5]], query_str=HEADLINES[0]
    )
    expected = dict(zip(HEADLINES[:30:5], scores, strict=True))
    assert [node.score for node in nodes] == pytest.approx([expected[node.text] for node in nodes], abs=1e-5)
    assert [node.score for node in nodes] == pytest.approx(sorted(scores)[:-4:-1], abs=1e-5)
    asked = {"query": HEADLINES[0], "texts": HEADLINES[5:6], "return_text": True, "raw_scores": True}
    assert client.post("/rerank", json=asked).json() == [
        {"index": 0, "score": pytest.approx(logit(scores[1]), abs=1e-3), "text": HEADLINES[5]}
    ]


@pytest.mark.parametrize(
    ("route", "body", "status", "named"),
    [
        ("predict", {"pairs": [["a"]]}, 422, "pairs"),
        ("predict", {"pairs": [["a", 1]]}, 422, "pairs"),
        ("predict", {"pairs": [], "treshold": 0.5}, 422, "treshold"),
        ("predict", {"pairs": [], "threshold": {"other": 0.5}}, 422, "no head"),
        ("predict", {"pairs": [["a", "b"]] * 1025}, 413, "pairs"),
        ("predict", {"pairs": [["a" * 900_000, "b"]] * 3}, 413, "2,000,000 bytes"),
        ("predict", {"pairs": [["half \ud83d", "an emoji"]]}, 200, "probabilities"),
        ("explain", {"text_a": "half \ud83d", "text_b": "an emoji"}, 200, "reasons"),
        ("explain", {"text_a": "a"}, 422, "text_b"),
        ("rerank", {"query": "a", "texts": ["toy " * 5000], "truncate": False}, 413, "too long"),
        ("search", {"queries": ["a"], "top_k": 0}, 422, "top_k"),
        ("search", {"queries": ["a"], "where": {"city": 1}}, 422, "city"),
        ("texts", {"rows": [{"text": "a"}]}, 403, "--writable"),
    ],
)
def test_each_request_gets_its_status_and_a_cause(client, route, body, status, named):
    reply = client.post(route, content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert (reply.status_code, named in reply.text) == (status, True)


def test_a_body_without_a_length_is_limited_and_other_sites_are_refused(client):
    assert client.post("/predict", content=iter([b" " * 2**20] * 2)).status_code == 413
    for headers in ({"Origin": "http://example.org"}, {"Origin": "null"}, {"Host": "example.org"}):
        assert client.post("/predict", json={"pairs": []}, headers=headers).status_code == 403


def test_waiting_requests_share_a_batch_a_full_queue_refuses_and_health_answers(bi, monkeypatch):
    sizes, release, score = [], threading.Event(), bi.scorer.score
    monkeypatch.setattr(
        bi.scorer, "score", lambda pairs: release.wait(30) and (sizes.append(len(pairs)) or score(pairs))
    )
    monkeypatch.setattr(requests, "MAX_REQUESTS_AT_ONCE", 8)

    async def talk(client):
        sent = [asyncio.create_task(client.post("/predict", json={"pairs": [pair]})) for pair in PAIRS[:9]]
        (refused,), _ = await asyncio.wait(sent, return_when=asyncio.FIRST_COMPLETED)
        health = await client.get("/health")
        release.set()
        return (
            refused.result().status_code,
            health.status_code,
            sorted(each.status_code for each in await asyncio.gather(*sent)),
        )

    assert in_process(bi, talk) == (429, 200, [200] * 8 + [429])
    assert sum(sizes) == 8 and len(sizes) <= 2


def test_another_address_needs_a_key_and_a_key_is_required(bi, cli):
    assert "needs an API key" in cli("serve", "--host", "0.0.0.0").err

    async def talk(client):
        keys = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer secret"}]
        replies = [await client.post("/predict", json={"pairs": []}, headers=each) for each in keys]
        return [each.status_code for each in (*replies, await client.get("/metrics"), await client.get("/health"))]

    assert in_process(bi, talk, api_key="secret") == [401, 401, 200, 401, 200]


def test_an_acknowledged_text_is_found_and_survives_a_kill(bi, tmp_path):
    bi.index(HEADLINES[:5]).save(tmp_path / "index")
    with started("serve", tmp_path / "index", "--writable") as (_, address):
        rows = [{"id": "a/1", "text": "toy storm", "answer": "yes"}, {"id": "b", "text": "toy river"}]
        assert httpx.post(f"{address}/texts", json={"rows": rows}).json() == {"ids": ["a/1", "b"]}
        ((hit,),) = httpx.post(f"{address}/search", json={"queries": ["toy storm"], "top_k": 1}).json()
        assert (hit["id"], hit["fields"], hit["matches"]) == ("a/1", {"answer": "yes"}, [True, True])
        assert [httpx.delete(f"{address}/texts/a/1").status_code for _ in range(2)] == [200, 404]
    assert Index.load(tmp_path / "index").ids == [0, 1, 2, 3, 4, "b"]


def test_sigterm_finishes_what_was_taken_and_no_text_is_logged(backbone, tmp_path):
    pairs = [(f"confidential {at} {' '.join(HEADLINES[at % 150 :][:9])}", f"{at} toy") for at in range(1000)]
    with (
        (tmp_path / "log").open("w") as log,
        started("serve", stderr=log) as (process, address),
        ThreadPoolExecutor() as pool,
    ):
        reply = pool.submit(httpx.post, f"{address}/predict", json={"pairs": pairs}, timeout=120)
        while not (reply.done() or "likewise_requests_taken 1" in httpx.get(f"{address}/metrics").text):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert len(reply.result().json()["matches"]) == 1000
        assert process.wait(30) == 0
        assert "confidential" not in process.stdout.read() + (tmp_path / "log").read_text()


def test_the_page_explains_searches_and_shows_text_as_text(client):
    with page_at(str(client.base_url), width=375) as page:
        page.get_by_role("button", name="A number").click()
        expect(page.locator(".verdict").first).to_contain_text("10 mg against 100 mg")
        page.get_by_label("First text").fill(f"{MARKUP} 12")
        page.get_by_label("Second text").fill("river 13")
        page.keyboard.press("Enter")
        expect(page.locator("#result")).to_contain_text(MARKUP)
        assert {"12", "13"} <= {text.split()[-1] for text in page.locator("mark.clash").all_inner_texts()}
        page.get_by_label("Search the index").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator(".hit").first).to_contain_text(f"id 162 · note: {MARKUP}")
        assert not page.locator("img").count() and fits(page)
        page.get_by_role("link", name="API").click()
        expect(page.locator("#routes")).to_contain_text("/rerank")
