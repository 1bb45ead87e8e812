"""The real server, with clients that leave or stall, an index that is replaced, and nginx in front of it."""

import json
import re
import signal
import socket
import time

import httpx
import pytest
from playwright.sync_api import expect

from likewise import Matcher
from tests.server.running import behind_nginx, page_at, started
from tests.tiny import HEADLINES

LONG_ID = 1234567890123456789
KEY = {"Authorization": "bearer secret"}


@pytest.fixture(scope="module")
def bi(trained):
    return Matcher.from_pretrained(trained("bi"))


def sent(address, body, length):
    client = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}"
    client.sendall(f"{head}\r\n\r\n".encode() + body)
    return client


def metric(address, name):
    return float(re.search(rf"(?m)^likewise_{name} (.*)", httpx.get(f"{address}/metrics").text)[1])


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_work_is_dropped_when_its_client_leaves_and_stalled_bodies_block_nothing(trained):
    pairs = [[f"{at} {' '.join(HEADLINES[at % 130 :][:25])}", "storm"] for at in range(1024)]
    with started("serve", trained("bi")) as (process, address):
        with sent(address, body := json.dumps({"pairs": pairs}).encode(), len(body)):
            wait_until(lambda: metric(address, "batch_pairs_sum"))
        wait_until(lambda: not metric(address, "requests_taken"))
        assert metric(address, "batch_pairs_sum") < len(pairs)

        stalled = [sent(address, b'{"pairs"', 100) for _ in range(520)]
        assert httpx.post(f"{address}/predict", json={"pairs": [["a", "b"]]}).status_code == 200
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert stalled[0].recv(100).startswith(b"HTTP/1.1 408")
        for client in stalled:
            client.close()


@pytest.fixture(scope="module")
def proxied(bi, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxied")
    bi.index(["toy storm"], [LONG_ID]).save(folder / "index")
    with (
        started("serve", folder / "index", "--writable", "--api-key", "secret", "--root-path", "/match") as (_, inner),
        behind_nginx(inner, "/match", folder) as address,
        httpx.Client(base_url=address) as client,
    ):
        yield client, folder / "index"


def test_the_page_works_behind_nginx_and_shows_a_long_id_exactly(proxied):
    client, _ = proxied
    assert [client.get(path).status_code for path in ("health", "docs", "static/try.js", "info")] == [200] * 3 + [401]
    with page_at(str(client.base_url)) as page:
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Enter")
        page.get_by_label("Search the index").fill("toy storm")
        page.keyboard.press("Enter")
        expect(page.locator(".hit").first).to_contain_text(f"id {LONG_ID}")
    assert client.delete(f"texts/{LONG_ID}", headers=KEY).json() == {"removed": 1}


def test_the_labelling_page_works_behind_nginx(backbone, tmp_path):
    from tests.records.test_linking import SHOP, SUPPLIER

    with (
        started("label", SHOP, SUPPLIER, "--output", tmp_path / "labels.csv") as (_, inner),
        behind_nginx(inner, "/label", tmp_path) as address,
        page_at(address) as page,
    ):
        expect(page.locator("#count")).to_contain_text("0 answered")
        page.get_by_role("button", name="Yes").click()
        expect(page.locator("#count")).to_contain_text("1 yes")


def test_fields_are_updated_and_a_replaced_index_is_followed(proxied, bi):
    client, folder = proxied

    def found(**asked):
        hits = client.post("search", json={"queries": ["river"], **asked}, headers=KEY).json()[0]
        return {hit["id"]: hit["fields"] for hit in hits}

    for price in (100, 200):
        client.post("texts", json={"rows": [{"id": "a", "text": "river", "price": price}]}, headers=KEY)
    assert found(where={"price": {">": 150}}) == {"a": {"price": 200}}
    bi.index(["town"], ["new"]).save(folder, overwrite=True)
    assert client.post("texts", json={"rows": [{"id": "b", "text": "river"}]}, headers=KEY).status_code == 200
    assert set(found()) == {"new", "b"}


def test_it_answers_as_text_embeddings_inference_does(proxied):
    client, _ = proxied
    assert "reranker" in client.get("info", headers=KEY).json()["model_type"]
    failures = [
        client.post("rerank", json={"query": "a"}, headers=KEY),
        client.post("rerank", json={"query": "a", "texts": ["b"] * 1025}, headers=KEY),
        client.post("rerank", json={}),
    ]
    assert [(each.status_code, each.json()["error_type"]) for each in failures] == [
        (status, "Validation") for status in (422, 413, 401)
    ]
    assert "texts" in failures[0].json()["error"]
