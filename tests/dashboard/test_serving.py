# ruff: noqa: PLC0415 - these imports need Django set up
import gzip
import re

import pytest

from dashboard import bundle
from sandbox.demo.identity import Demo, MarketAccess, write_private

OWN, FOREIGN = {"Origin": "http://127.0.0.1:8000"}, {"Origin": "http://elsewhere.example"}


def test_the_root_leads_to_a_page_with_a_strict_policy(client):
    response = client.get("/", follow=True)
    assert response.redirect_chain == [("/app/", 302)]
    policy = response["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert not re.search(r"<style|style=|<script(?![^>]* src=)|https?:", response.text)
    assert client.get("/app/orders/gtt").text == response.text
    assert client.get("/nothing").json()["code"] == "ROUTE_NOT_FOUND"


def test_its_scripts_are_small_compressed_and_kept_for_ever(client):
    paths = re.findall(r'"(/static/[^"]+\.js)"', client.get("/app/").text)
    replies = [client.get(path, headers={"Accept-Encoding": "gzip"}) for path in paths]
    bodies = [b"".join(reply.streaming_content) for reply in replies]
    assert 0 < sum(map(len, bodies)) < 250_000
    assert all("immutable" in reply["Cache-Control"] for reply in replies)
    assert not any(b"tv-lightweight-charts" in gzip.decompress(body) for body in bodies)


def test_the_bundle_is_built_again_only_when_its_sources_change(tmp_path, monkeypatch):
    frontend, built, commands = tmp_path / "frontend", tmp_path / "built", []
    for folder in (frontend / "src", frontend / "node_modules", built):
        folder.mkdir(parents=True)
    for name in ("package.json", "package-lock.json", "src/main.tsx"):
        (frontend / name).write_text("1")
    monkeypatch.setattr(bundle, "FRONTEND", frontend)
    monkeypatch.setattr(bundle, "BUNDLE", built)
    monkeypatch.setattr(bundle, "_npm", lambda folder, command, *_: commands.append(command))

    def commands_after(change=None):
        if change:
            (frontend / change).write_text("2")
        commands.clear()
        bundle.build()
        return commands

    assert commands_after() == ["ci", "run"]
    assert commands_after() == []
    assert commands_after("src/main.tsx") == ["run"]
    assert commands_after("package-lock.json") == ["ci", "run"]


@pytest.fixture
def demo(db, settings, tmp_path):
    from backoffice.onboarding import open_account

    own, _ = (open_account(client_id=name, name="Demo Client", cash_paise=0) for name in ("DM1", "RE1"))
    settings.DATA_DIR, settings.EXCHANGE_TOKEN = tmp_path, "token"
    blank = dict.fromkeys(Demo.__struct_fields__, "") | {"staff": []}
    write_private(tmp_path / "demo.json", blank | {"market": MarketAccess("", "token"), "clients": [own]})


def enter(client, user_id="DM1", headers=OWN):
    response = client.post("/demo/sign-in", f"user_id={user_id}", "application/x-www-form-urlencoded", headers=headers)
    return response.status_code, client.get("/auth/me").status_code == 200


def test_one_click_signs_in_only_the_demos_own_clients_and_only_from_its_page(demo, client):
    assert enter(client, "RE1") == (400, False)
    assert enter(client, headers=FOREIGN) == (403, False)
    assert client.get("/demo/sign-in?user_id=DM1").status_code == 405
    assert client.get("/demo/market").status_code == 403
    assert enter(client) == (200, True)


def test_a_sandbox_that_is_not_the_demo_has_no_one_click(demo, client, settings):
    settings.EXCHANGE_TOKEN = "another deployment's"
    assert enter(client) == (404, False)
    settings.EXCHANGE_TOKEN = "token"
    (settings.DATA_DIR / "demo.json").unlink()
    assert enter(client) == (404, False)
    assert client.get("/demo/clients").status_code == 404
