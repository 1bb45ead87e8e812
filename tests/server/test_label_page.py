import httpx
from playwright.sync_api import expect

from tests.linking.test_linking import SHOP, SUPPLIER
from tests.server.running import fits, page_at, started
from tests.tiny import read_rows, write_rows

MARKUP = "<img src=x onerror=alert(1)>"


def test_keys_answer_and_a_kill_loses_none(backbone, tmp_path):
    rows = [[*row.values(), MARKUP + "x" * 200] for row in read_rows(SHOP)]
    shop, file = (
        write_rows(tmp_path / "shop.csv", [["id", "name", "brand", "price", MARKUP], *rows]),
        tmp_path / "labels.csv",
    )
    with started("label", shop, SUPPLIER, "--output", file) as (process, address), page_at(address, width=375) as page:
        expect(page.locator("#pair")).to_contain_text(MARKUP + "x")
        assert page.locator("#pair mark").count() and not page.locator("img").count() and fits(page)
        for key, count in [
            ("y", "1 yes, 0 no · 0"),
            ("n", "1 yes, 1 no · 0"),
            ("s", "1 no · 1 skipped"),
            ("u", "1 no · 0 skipped"),
        ]:
            page.keyboard.press(key)
            expect(page.locator("#count")).to_contain_text(count)
        page.get_by_role("button", name="No").click()
        expect(page.locator("#count")).to_contain_text("3 answered")

        refused = {"Origin": "https://example.org"}, {"Host": "example.org"}, {"Sec-Fetch-Site": "cross-site"}
        assert [httpx.post(f"{address}/undo", headers=each).status_code for each in refused] == [403] * 3
        assert (
            httpx.post(f"{address}/answer", json={"left_id": "?", "right_id": "?", "answer": True}).status_code == 422
        )

        process.kill()
        process.wait()
        page.keyboard.press("y")
        expect(page.locator("#problem")).to_contain_text("doesn't answer")
    assert [row["label"] for row in read_rows(file)] == ["1", "0", "0"]


def test_a_port_in_use_is_told_at_once(cli, closed_port, tmp_path):
    assert "Choose another --port" in cli("label", SHOP, "--output", tmp_path / "labels.csv", "--port", closed_port).err
