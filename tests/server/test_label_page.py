import httpx
from playwright.sync_api import expect

from tests.records.test_linking import SHOP, SUPPLIER
from tests.server.running import fits, page_at, started
from tests.tiny import read_rows, write_rows

MARKUP = "<img src=x onerror=alert(1)>"


def press(page, key):
    expect(page.locator("#yes")).to_have_attribute("aria-disabled", "false")
    page.keyboard.press(key)


def labels(file):
    return [row["label"] for row in read_rows(file)]


def test_two_tabs_and_a_double_click_lose_nothing_and_invent_nothing(backbone, tmp_path):
    file = tmp_path / "labels.csv"
    with started("label", SHOP, SUPPLIER, "--output", file) as (_, address), page_at(address) as one:
        expect(one.locator("#count")).to_contain_text("0 answered")
        (two := one.context.new_page()).goto(address)
        expect(two.locator("#count")).to_contain_text("0 answered")
        assert one.locator("#pair").inner_text() != two.locator("#pair").inner_text()
        # The second click comes as soon as the next pair is shown.
        one.evaluate("""() => {
            const click = () => document.getElementById("yes").click();
            const observer = new MutationObserver(() => (observer.disconnect(), setTimeout(click, 20)));
            observer.observe(document.getElementById("pair"), { childList: true });
            click();
        }""")
        expect(one.locator("#count")).to_contain_text("1 yes")
        press(two, "n")
        expect(two.locator("#count")).to_contain_text("1 no")
        press(one, "u")
        expect(one.locator("#count")).to_contain_text("0 yes, 1 no")
        assert labels(file) == ["0"]

        shown = httpx.get(f"{address}/next?tab={one.evaluate('sessionStorage.tab')}").json()["pair"]
        one.reload()
        expect(one.locator("#pair")).to_contain_text(shown["left_id"])
        for answer in (True, None):
            httpx.post(f"{address}/answer", json=shown | {"answer": answer}).raise_for_status()
        press(one, "n")
        expect(one.locator("#problem")).to_contain_text("answered yes elsewhere")
        assert labels(file) == ["0", "1"]


def test_an_old_tab_can_not_answer_for_another_table(backbone, tmp_path):
    first, second = (
        write_rows(tmp_path / f"{word}.csv", [["id", "text"], [1, f"{word} today"], [2, f"{word} again"]])
        for word in ("storm", "river")
    )
    file = tmp_path / "labels.csv"
    with started("label", first, "--output", file) as (process, address), page_at(address) as page:
        expect(page.locator("#pair")).to_contain_text("storm")
        process.kill()
        process.wait()
        with started("label", second, "--output", file, port=address.rpartition(":")[2]):
            press(page, "y")
            expect(page.locator("#problem")).to_contain_text("nothing was saved")
            expect(page.locator("#pair")).to_contain_text("river")
    assert not file.exists()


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
            press(page, key)
            expect(page.locator("#count")).to_contain_text(count)
        page.get_by_role("button", name="No").click()
        expect(page.locator("#count")).to_contain_text("3 answered")

        refused = {"Origin": "https://example.org"}, {"Host": "example.org"}, {"Sec-Fetch-Site": "cross-site"}
        assert [httpx.post(f"{address}/undo", headers=each).status_code for each in refused] == [403] * 3
        unknown = {"left_id": "?", "right_id": "?", "records": ["", ""], "answer": True}
        assert httpx.post(f"{address}/answer", json=unknown).status_code == 409

        process.kill()
        process.wait()
        press(page, "y")
        expect(page.locator("#problem")).to_contain_text("doesn't answer")
    assert [row["label"] for row in read_rows(file)] == ["1", "0", "0"]


def test_a_port_in_use_is_told_at_once(cli, closed_port, tmp_path):
    assert "Choose another --port" in cli("label", SHOP, "--output", tmp_path / "labels.csv", "--port", closed_port).err
