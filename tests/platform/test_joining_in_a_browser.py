import pytest
from playwright.sync_api import expect

from proactiveval.competition.mail import deliver_mail
from tests.support.browser import sign_in
from tests.support.platform import bare_track, make_team, make_user, put_in_team


@pytest.mark.slow
def test_an_invited_newcomer_signs_up_joins_and_is_approved(
    site, app, live_server, new_page, inbox
):
    owner = make_user(site)
    bare_track(site, owner, approval=True, rules="Be **fair**.")
    captain = new_page(timezone_id="Asia/Tokyo", locale="en-US")
    sign_in(captain, app, make_user(site))
    captain.goto(f"{live_server}/tracks/track/team")
    captain.get_by_label("Team name").fill("Owls")
    captain.get_by_label("I accept").check()
    captain.get_by_role("button", name="Create the team").click()
    captain.get_by_label("E-mail address").fill("ada@example.org")
    captain.keyboard.press("Enter")
    expect(captain.locator("time")).to_contain_text("GMT+9")
    deliver_mail(site)

    ada = new_page(java_script_enabled=False)
    ada.goto(inbox.last_link())
    ada.get_by_role("link", name="Create an account").click()
    ada.get_by_label("Your name").fill("Ada")
    ada.get_by_label("E-mail address").fill("ada@example.org")
    ada.keyboard.press("Enter")
    expect(ada.get_by_role("heading")).to_have_text("Check your mail")
    deliver_mail(site)
    ada.goto(inbox.last_link())
    ada.get_by_label("Password").fill("a long password")
    ada.keyboard.press("Enter")
    ada.get_by_label("I accept").check()
    ada.get_by_role("button", name="Join").click()
    expect(ada.get_by_text("2 of 8")).to_be_visible()

    organizer = new_page()
    sign_in(organizer, app, owner)
    organizer.goto(f"{live_server}/tracks/track/manage/teams")
    organizer.get_by_role("button", name="Approve").click()
    expect(organizer.get_by_text("Competing")).to_be_visible()

    ada.get_by_role("button", name="Sign out").click()
    ada.goto(f"{live_server}/tracks/track/team")
    ada.get_by_label("E-mail address").fill("ada@example.org")
    ada.get_by_label("Password").fill("a long password")
    ada.keyboard.press("Enter")
    expect(ada.get_by_text("Competing")).to_be_visible()


def test_the_longest_names_fit_a_phone(site, app, live_server, new_page):
    user = make_user(site, "W" * 80, email="w" * 60 + "@example.org", is_admin=True)
    put_in_team(site, make_team(site, bare_track(site, user), "M" * 80), user)
    phone = new_page(viewport={"width": 360, "height": 700})
    sign_in(phone, app, user)
    pages = ("team", "manage/teams", "manage/organizers", "manage/log")

    for path in ("/account", "/admin/people", *(f"/tracks/track/{page}" for page in pages)):
        phone.goto(live_server + path)
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360, path
