"""The submit page's archive upload, in Chromium."""

import pytest
from playwright.sync_api import expect

from proactiveval.storage.tables.submissions import Submission
from tests.support.browser import sign_in
from tests.support.images import TinyImage, stored_image, tar_of
from tests.support.submissions import eventually
from tests.support.uploads import relay_to

PATIENCE = 60_000


@pytest.fixture
def contest(new_contest, site, app, server_process, page):
    contest = new_contest(private=False)
    stored_image(site, contest.alice.team, TinyImage([{"old": b"1"}]), "v1")
    site.serves_at(f"http://{server_process.host}")
    sign_in(page, app, contest.alice.user)
    page.goto(site.url("/tracks/demo/phases/dev/submit"))
    return contest


def upload(page, path, data):
    path.write_bytes(data)
    page.get_by_label("Or upload an archive").set_input_files(path)


def test_a_member_uploads_an_archive_and_submits_it(contest, page, tmp_path):
    images = page.locator("#images")

    upload(page, tmp_path / "export.tar", tar_of({"bin/sh": bytes(100 * 10**6)}))
    expect(images.get_by_role("status")).to_contain_text("`docker export`", timeout=PATIENCE)

    images.get_by_role("button", name="Delete", exact=True).click()
    expect(images.get_by_text("v1", exact=True)).to_be_hidden(timeout=PATIENCE)

    upload(page, tmp_path / "image.tar", TinyImage([{"weights": bytes(10**7)}]).archive())
    expect(images.get_by_role("status")).to_contain_text("image.tar is stored", timeout=PATIENCE)
    expect(images.get_by_text("10 MB of 200 GB used.")).to_be_visible(timeout=PATIENCE)
    digest = page.get_by_label("Tag or digest").input_value()
    page.get_by_role("button", name="Submit", exact=True).click()
    page.wait_for_url("**/submissions/*")

    assert [row.source for row in contest.rows(Submission)] == [digest]


@pytest.mark.long
def test_an_upload_goes_on_after_a_lost_connection_and_a_closed_page(
    contest, site, server_process, page, tmp_path
):
    size, store = 40 * 10**6, site.blobs("images")
    archive = tmp_path / "image.tar"
    archive.write_bytes(TinyImage([{"weights": bytes(size)}]).archive())

    with relay_to(server_process.port) as relay:
        # Cookies know no port.
        page.goto(f"{relay.url}/tracks/demo/phases/dev/submit")
        relay.stall_at = size // 2
        page.get_by_label("Or upload an archive").set_input_files(archive)
        assert relay.stalled.wait(120)
        page.route("**/images?upload=*", lambda route: route.abort())
        relay.cut()
        eventually(lambda: sum(store.partial(name).size() for name in store.partials()) > size)
        page.reload()
        page.unroute("**/images?upload=*")
        page.get_by_label("Or upload an archive").set_input_files(archive)
        told = page.locator("#images").get_by_role("status")
        expect(told).to_contain_text("image.tar is stored", timeout=PATIENCE)

    # Starting over would send half of it twice.
    assert size < relay.sent < 1.45 * size
    assert store.partials() == {}
