"""Who gets in, what each may do, and when a session ends."""

import re
import sys

import httpx
import pytest
from playwright.sync_api import expect

from panelsift_api.console.pages.sign_in import sign_in_link
from panelsift_api.cookies import GUARD
from panelsift_store import keys, sessions, tables
from tests.console.visitor import marked, marked_project
from tests.harness.processes import free_port, wait_for
from tests.harness.stack import running_stack
from tests.service.helpers import Project, body, refusal


def signed_in(url, key):
    http = httpx.Client(base_url=url, trust_env=False, timeout=120)
    assert http.post("/sign-in", json={"key": key}, headers=GUARD).status_code == 204
    return http


def test_without_a_key_every_page_is_the_sign_in_page(visit, service):
    project, user = marked_project(service), visit()
    for address in ["/", *project.pages]:
        assert user.open(address).status == 200
        assert user.page.inner_text("h1") == "Sign in"
    with user.refused(401):
        user.page.get_by_label("Your key").fill("psk_unknown")
        user.press("Sign in")
        expect(user.page.get_by_role("alert")).to_contain_text("unknown")
    user.page.get_by_label("Your key").fill(f" {project.key} ")
    user.follow("Sign in", "button")
    assert user.page.inner_text("h1") == marked("model")

    [cookie] = user.page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    user.follow("Sign out", "button")
    assert user.page.inner_text("h1") == "Sign in"
    replayed = httpx.get(f"{service.url}/v1/datasets", cookies={cookie["name"]: cookie["value"]}, trust_env=False)
    refusal(replayed, 401)
    with service.store().database.read() as connection:
        kept = str(connection.execute(tables.sessions.select()).all()) + service.logs()
    assert project.key not in kept + cookie["value"] and cookie["value"] not in kept


def test_a_read_key_sees_and_scores_and_is_offered_no_change(visit, service):
    project = marked_project(service)
    key = project.new_key("read")
    user = visit(key)
    for address in ["/", "/experiments", "/models", "/gene-sets", *project.pages]:
        assert user.open(address).status == 200
        offered = user.page.locator("main :is([data-send], [data-upload])").all_inner_texts()
        assert offered == (["Download the scores"] if "dataset_id" in address else []), address
    assert user.page.locator("#found tbody tr").count() == 90
    refusal(signed_in(service.url, key).post("/v1/datasets/simulated", json={}, headers=GUARD), 403)


def test_another_projects_key_finds_nothing(visit, service):
    project, user = marked_project(service), visit(Project(service).key)
    for address in ("/", "/experiments", "/models"):
        user.open(address)
        assert user.page.locator("tbody tr").count() == 0
    with user.refused(404):
        for address in project.pages:
            assert user.open(address).status == 404
            assert "in this project" in user.text and "kbd" not in user.page.content()


@pytest.mark.parametrize("like", [".", "..", "exp_none", "x/result", "\0"])
def test_a_mistyped_address_is_not_found(service, like):
    project = marked_project(service)
    answer = project.http.get(f"/datasets/{project.dataset_id}/ask", params={"like": like})
    assert (answer.status_code, answer.headers["content-type"]) == (404, "text/html; charset=utf-8")


def test_revoking_a_key_ends_its_session_in_the_middle_of_a_form(visit, service):
    project = marked_project(service)
    key = project.new_key("write")
    user = visit(key)
    keys.revoke_key(service.store(), key)
    with user.refused(401):
        user.press("Try the simulated study")
        expect(user.page.locator("h1")).to_have_text("Sign in")


def test_a_change_that_a_form_or_a_link_could_send_is_refused(service):
    project = Project(service)
    http = signed_in(service.url, project.key)
    for address in ("/v1/datasets/simulated", "/sign-in", "/sign-out", "/datasets/any/ask"):
        assert "console's own pages" in refusal(http.post(address, json={"key": project.key}), 403)
    refusal(http.post("/v1/gene-sets", files={"file": ("sets.gmt", b"A\tB\tC\n")}), 403)
    asked = {"Origin": "http://elsewhere.example", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in http.options("/v1/datasets/simulated", headers=asked).headers
    assert body(http.get("/v1/datasets"))["total"] == 0
    body(http.post("/v1/datasets/simulated", json={}, headers=GUARD), 201)
    over_tls = http.post("/sign-in", json={"key": project.key}, headers=GUARD | {"Origin": "https://lab.example"})
    assert "; Secure" in over_tls.headers["set-cookie"]


def test_the_printed_link_signs_in_once(visit, service):
    [link] = re.findall(r"Open the console: (\S+)", service.logs())
    assert link.startswith(service.url) and service.key not in service.logs()
    # The printed one may be too old by now.
    link, first, second = sign_in_link(service.url, service.store(), service.key), visit(), visit()
    for _ in range(2):
        first.open(link)
        assert first.page.url == f"{service.url}/" and "Project default" in first.page.inner_text(".who")
    second.open(link)
    assert "has been used" in second.text


def test_a_ticket_is_no_session_and_both_expire(service, monkeypatch):
    store, key = service.store(), Project(service).key
    assert sessions.find_session(store, sessions.new_ticket(store, key)) is None
    assert sessions.redeem_ticket(store, sessions.start_session(store, key)) is None
    monkeypatch.setattr(sessions, "TICKET_SECONDS", -1)
    assert sessions.redeem_ticket(store, sessions.new_ticket(store, key)) is None
    monkeypatch.setattr(sessions, "SESSION_SECONDS", -1)
    assert sessions.find_session(store, sessions.start_session(store, key)) is None


def test_open_signs_a_browser_in_and_a_session_holds_at_every_api_process(tmp_path, monkeypatch):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys\nopen({str(opened)!r}, 'w').write(sys.argv[1])\n")
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    with running_stack("production", slots=0) as stack:
        other = stack._program("other", "serve", "--port", free_port(), "--workers", 0, "--open")
        stack.workers.append(other)
        link = wait_for(lambda: opened.exists() and opened.read_text())
        with httpx.Client(trust_env=False, follow_redirects=True, timeout=120) as http:
            assert "Sign out" in http.get(link).text
            # As a load balancer would pass it on.
            assert "Sign out" in http.get(stack.url, headers={"Host": httpx.URL(link).netloc.decode()}).text
