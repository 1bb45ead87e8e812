import os

import pytest
from playwright.sync_api import expect

from tests.records.test_lasting import PEOPLE, saved
from tests.records.test_linking import SHOP, SUPPLIER
from tests.server.running import fits, page_at, started
from tests.tiny import FIXTURES, HEADLINES, read_rows, write_rows


def shot(page, name):
    if folder := os.environ.get("LIKEWISE_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def test_each_kind_of_head_says_what_its_numbers_are_and_a_failure_clears_the_answer():
    with started("serve", FIXTURES / "format-2/graded-classes") as (server, address), page_at(address) as page:
        page.get_by_role("button", name="A denial").click()
        for text in ("out of", "against a higher score", "against the class", "“hasn't”"):
            expect(page.locator("#result")).to_contain_text(text)
        assert sum(float(text.split()[-1]) for text in page.locator(".bar").all_inner_texts()) == pytest.approx(
            1, abs=0.01
        )
        shot(page, "kinds")
        server.kill()
        server.wait()
        page.get_by_role("button", name="A number").click()
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(page.locator(".verdict")).to_have_count(0)


def test_a_key_is_asked_for_and_kept_a_long_answer_is_in_view_and_routes_can_be_tried(reader):
    with started("serve", "--api-key", "secret") as (_, address), page_at(address, width=375) as page:
        for key, state in (("wrong", "That key is not right"), ("secret", "The starter")):
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("main")).to_contain_text(state)
        page.reload()
        page.get_by_label("First text").fill(" ".join(["a b"] * 4900))
        page.get_by_label("Second text").fill(" ".join(HEADLINES))
        page.keyboard.press("Enter")
        expect(page.locator(".unread")).to_be_in_viewport(timeout=30_000)
        assert page.locator(".verdict").bounding_box()["y"] < 1000 and fits(page)
        shot(page, "long")
        page.get_by_role("link", name="API").click()
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".modal-ux input").fill("secret")
        page.locator(".modal-ux .authorize").click()
        page.locator(".modal-ux .btn-done").click()
        page.locator(".opblock-summary", has_text="/predict").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("probabilities")
        shot(page, "docs")


def test_a_late_difference_is_in_view_and_the_end_names_the_next_command(backbone, tmp_path):
    start = ". ".join(HEADLINES[:40])
    file = write_rows(tmp_path / "rows.csv", [["text"], [f"{start} in June"], [f"{start} in July"]])
    with started("label", file, "-o", tmp_path / "answers.csv") as (_, address), page_at(address, width=375) as page:
        expect(page.locator("mark").first).to_be_in_viewport()
        shot(page, "label")
        page.get_by_role("button", name="No").click()
        expect(page.locator("#pair")).to_contain_text(f"likewise dedupe {file} --labels {tmp_path / 'answers.csv'}")


def test_a_review_is_obeyed_by_the_next_run(backbone, cli, tmp_path):
    file, output = (
        saved(tmp_path / "rows.csv", [*PEOPLE[:4], PEOPLE[0] | {"id": "<b>x</b>"}, *PEOPLE[4::2]]),
        tmp_path / "out.csv",
    )
    cli("dedupe", file, "-o", output)
    with started("review", output) as (_, address), page_at(address, width=375) as page:
        expect(page.locator("#summary")).to_contain_text("5 of 63 rows fall into 2 clusters")
        assert fits(page)
        page.locator(".group").first.scroll_into_view_if_needed()
        shot(page, "review")
        page.locator(".hit", has_text="<b>x</b>").get_by_role("button", name="Take out").click()
        for left in (2, 1):
            expect(page.locator("#groups")).not_to_contain_text("<b>x</b>")
            expect(page.locator("#groups")).to_have_attribute("aria-busy", "false")
            expect(page.locator(".group")).to_have_count(left)
            page.get_by_role("button", name="Confirm the cluster").first.click()
        expect(page.locator("#groups")).to_contain_text("Nothing is left")
    cli("dedupe", file, "-o", output, "--labels", tmp_path / "out.answers.csv")
    assert [row["cluster"] for row in read_rows(output)[:5]] == list("00112")


def test_a_link_that_is_refused_in_review_is_not_made_again(backbone, cli, tmp_path):
    command = "link", SHOP, SUPPLIER, "-o", tmp_path / "links.csv"
    cli(*command)
    least = min(read_rows(tmp_path / "links.csv"), key=lambda row: float(row["probability"]))
    with started("review", tmp_path / "links.csv") as (_, address), page_at(address) as page:
        expect(page.locator(".group").first).to_contain_text(least["left_id"])
        shot(page, "links")
        page.get_by_role("button", name="Not the same").first.click()
        expect(page.locator(".group").first).not_to_contain_text(least["left_id"])
    cli(*command, "--labels", tmp_path / "links.answers.csv")
    assert (least["left_id"], least["right_id"]) not in [
        (row["left_id"], row["right_id"]) for row in read_rows(tmp_path / "links.csv")
    ]
