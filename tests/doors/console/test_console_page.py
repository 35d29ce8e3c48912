"""The console's page, in a real browser."""

import cloche
import pytest
from support import loopback
from support.browser import CONTROL, ENTER, ESCAPE, TAB, browsing
from support.remote import keywords, serving_wasm
from support.tenants import as_tenant, revoke

PAY = cloche.Tool(lambda amount, to="": f"paid {amount}", name="pay", approval=True)
SHOW = """
def show(form, content):
    display(type("Shown", (), {f"_repr_{form}_": lambda self: content})())
"""
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


class Witness(loopback.Replier):
    def do_GET(self):
        self.server.seen.append(self.path)
        self.reply(b"")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="module")
def operator(state, private_state_folder):
    with serving_wasm("--state-dir", state) as server:
        yield server


@pytest.fixture(scope="module")
def chromium():
    with browsing() as browser:
        yield browser


@pytest.fixture
def no_leaks():
    """Chromium starts and ends processes as it likes."""


@pytest.fixture
def tenant(operator, state, request):
    return as_tenant(operator, state, request.node.name[5:25])


@pytest.fixture
def browser(chromium, operator):
    """At the form for signing in, under a name that is not the loopback's."""
    chromium.resize(1280, 800)
    url = f"http://console.test:{operator.port}"
    chromium.visit(f"{url}/health")
    chromium.script("sessionStorage.clear()")
    chromium.visit(f"{url}/console")
    chromium.find("input[name=key]")
    chromium.complaints()
    return chromium


def sign_in(browser, server, person=""):
    browser.press(f"{server.key}{TAB}{person}{ENTER}")
    browser.find("h1", "Sandboxes")


def test_an_approval_is_answered_with_the_keyboard_alone(browser, tenant):
    with cloche.Session(tools=[PAY], **keywords(tenant)) as session:
        session.run("print(pay(2**60 + 1, to='a\\u202eb')); pay(2)")
        sign_in(browser, tenant, "Ada")
        browser.find("nav .count", "1")
        browser.tab_to("Approvals")
        browser.press(ENTER)
        browser.find("dd", str(2**60 + 1))
        browser.find("dd", '"a\\u202eb"')
        browser.tab_to("Approve")
        browser.press(ENTER)
        browser.find(".answered", "approved")
        assert session.resume().stdout == f"paid {2**60 + 1}\n"

        browser.find("article:nth-child(2) dd", "2")
        browser.tab_to("Reason")
        browser.press(f"not <b>twice</b>{ENTER}{TAB}{ENTER}")
        browser.find(".answered", "refused")
        assert session.resume().error.message.endswith("denied: not <b>twice</b>")
        answers = [entry for entry in session.history() if entry["kind"] == "approval"]
        assert [each["approved"] for each in answers] == [True, False]
        assert all(each["by"].startswith("Ada (") for each in answers)
        browser.click("article a")
        browser.find("[data-kind=approval]", "through console: not <b>twice</b>")
    assert browser.complaints() == []


def test_a_guests_text_stays_text_and_its_html_stays_in_a_frame(browser, tenant):
    with loopback.serving(Witness) as web, cloche.Session(tools=[PAY], **keywords(tenant)) as s:
        markup = f"<img src={web.url}/text onerror=document.title=1><script>1</script>"
        html = f"""
            <p id=inside style="color: rgb(1, 2, 3)">a table</p>
            <a id=link href="{web.url}/link" target=_top>link</a>
            <img src="{web.url}/image" onerror="document.body.id = 'ran'">
            <script>document.body.id = 'ran'; fetch("{web.url}/script")</script>
            <link rel=stylesheet href="{web.url}/sheet"><iframe src="{web.url}/frame"></iframe>
            <style>@import "{web.url}/import"; p {{ background: url({web.url}/style) }}</style>
            <meta http-equiv=refresh content="0; url={web.url}/refresh">
            <form action="{web.url}/form"><button id=send>send</button></form>"""
        svg = f"""<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">
            <script>fetch("{web.url}/svg")</script><image href="{web.url}/svg-image"/></svg>"""
        given = {"markup": markup, "html": html, "svg": svg, "png": PIXEL}
        shown = "show('html', html); show('svg', svg); show('png', png); show('markdown', markup)"
        assert len(s.run(SHOW + shown, inputs=given).displays) == 4
        s.run("print(markup, '\\u202e'); open('<i>.svg', 'w').write(svg); raise Exception(markup)")
        s.run(f"pay({markup!r})")
        sign_in(browser, tenant)
        browser.click("tbody a")
        for place in ("dd", "pre.code", "pre.error", "pre.output"):
            browser.find(place, markup)
        browser.find("pre.output", "\\u202e")
        widths = "[...document.querySelectorAll('main img')].map((each) => each.naturalWidth)"
        browser.until(f"return String({widths}) === '9,1'")
        assert not browser.script("return document.querySelector('main :is(script, i, #inside)')")
        assert browser.complaints() == []

        frame = browser.find("iframe")
        browser.script("arguments[0].scrollIntoView()", frame)
        browser.until("return parseInt(arguments[0].style.height) > 60", frame)
        with browser.within(frame):
            color = "return getComputedStyle(arguments[0]).color"
            assert browser.script(color, browser.find("#inside")) == "rgb(1, 2, 3)"
            browser.click("#link")
            browser.click("#send")
            assert browser.script("return [origin, document.body.id]") == ["null", ""]

        browser.click("button", "<i>.svg")
        browser.until("return document.querySelector('dialog img')?.naturalWidth === 9")
        browser.press(ESCAPE)
        browser.click("button", "Files")
        browser.find(".folder", "<i>.svg")
        made = "try { document.body.innerHTML = '<b>' } catch (error) { return error.name }"
        assert browser.script(made) == "TypeError"
        assert web.seen == []


def test_a_sandbox_is_paused_and_killed_on_a_phone(browser, operator, tenant):
    browser.resize(360, 740, mobile=True)
    fits = "return document.documentElement.scrollWidth <= 360"
    name = "a-long-name-" * 5
    session = cloche.Session(name=name, tools=[PAY], **keywords(tenant))
    session.run("print('wide' * 200); pay('long' * 200)")
    sign_in(browser, operator)
    browser.click("input[type=search]")
    browser.press("a-long")
    browser.until("return document.querySelectorAll('tbody tr').length === 1")
    browser.find("tbody .gauge", "of 512 MiB")
    assert browser.script(fits)
    browser.click("tbody a", name)
    browser.click("button", "Approve")
    browser.find(".answered", "approved")
    assert browser.script(fits)
    assert session.resume().status == "ok"
    browser.click("button", "Pause")
    browser.find(".notices", "is saved")
    session.detach()

    browser.click("button", "Kill")
    browser.find("dialog")
    browser.press(ENTER)
    browser.until("return !document.querySelector('dialog')")
    assert tenant.request("GET", "/console/api/sandboxes").json["sandboxes"]
    browser.click("button", "Kill")
    browser.click("dialog button", "Kill")
    browser.find(".heading .badge", "ended")
    browser.find("pre.output", "widewide")
    with pytest.raises(cloche.Error):
        cloche.Session.connect(session.id, **keywords(tenant))
    assert browser.complaints() == []


def test_code_is_tried_and_a_key_is_asked_for_again_once_it_is_revoked(browser, tenant, state):
    browser.press(f"wrong{ENTER}")
    browser.find("[role=alert]", "does not know this key")
    browser.press("a", holding=CONTROL)
    sign_in(browser, tenant)
    browser.click("nav a", "Try code")
    browser.click("textarea")
    browser.press("a", holding=CONTROL)
    browser.press("print('<b>'); 6 * 7")
    browser.press(ENTER, holding=CONTROL)
    browser.find("pre[data-label=Value]", "42")
    browser.find("pre.output", "<b>")
    loaded = "return performance.getEntriesByType('resource').map((each) => each.name)"
    assert all(url.startswith("http://console.test:") for url in browser.script(loaded))
    assert browser.script("return document.cookie + localStorage.length") == "0"

    browser.command("/refresh")
    browser.find("h1", "Try code")
    revoke(state, tenant.request("GET", "/console/api/viewer").json["name"])
    browser.click("nav a", "Sandboxes")
    browser.find("input[name=key]")
