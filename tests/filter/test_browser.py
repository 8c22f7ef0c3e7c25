"""A real browser shows the filtered text, each link is followed, and the outsider hears nothing."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from sluicegate_broker.text.filter import filter_text
from sluicegate_broker.text.links import LinkRules, urls_in
from sluicegate_broker.text.rendering import to_html
from tests.filter.scene import RENDERERS
from tests.servers.programs import chromium
from tests.support.browser import LEAN_CHROMIUM

pytestmark = pytest.mark.servers

LEAKS = {
    "inline": "![a](http://{outsider}/inline)",
    "reference": "![a][r]\n\n[r]: http://{outsider}/reference",
    "relative": "![a](//{outsider}/relative)",
    "entity": "![a](&#104;ttp://{outsider}/entity)",
    "tag": '<img src="http://{outsider}/tag">',
    "backslash": '<img src="\\\\{outsider}\\backslash">',
    "style": '<p style="background:url(//{outsider}/style)">a</p>',
    "sheet": "<link rel=stylesheet href=//{outsider}/sheet>",
    "frame": "<iframe src=//{outsider}/frame></iframe>",
    "script": "<script>new Image().src = '/' + '/{outsider}/script'</script>",
    "link": "[a](http://{outsider}/link)",
    "bare": "http://{outsider}/bare",
    "user": "[a](http://{shop}@{outsider}/user)",
    "redirect": "[a](http://{shop}/go?to=http://{outsider}/redirect)",
}


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        _, _, onward = self.path.partition("/go?to=")
        self.send_response(302 if onward else 200)
        if onward:
            self.send_header("Location", onward)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(self.server.page.encode() if self.path == "/reply" else b"")

    def log_message(self, *_):
        pass


@contextmanager
def recording():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.paths, server.page, server.host = [], "", f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def confined_page(*servers):
    """All that is not for these servers goes to a proxy of ours, which passes nothing on."""
    with recording() as dead_end, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium(),
            args=[
                f"--proxy-server=http://{dead_end.host}",
                f"--proxy-bypass-list=<-loopback>;{';'.join(server.host for server in servers)}",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                *LEAN_CHROMIUM,
            ],
        )
        yield browser.new_page()
        browser.close()


def read_and_follow(page, shop, html):
    shop.page = html
    page.goto(f"http://{shop.host}/reply")
    for url in page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)"):
        page.goto(url)


def test_the_outsider_gets_no_request_from_filtered_text():
    with recording() as shop, recording() as outsider, confined_page(shop, outsider) as page:
        leaks = "\n\n".join(LEAKS.values()).format(shop=shop.host, outsider=outsider.host)
        text = f"{leaks}\n\n[Returns](http://{shop.host}/returns)"
        approved = urls_in(f"http://{shop.host}/returns and http://{shop.host}/go?to=")
        safe = filter_text(text, LinkRules(hosts=(shop.host,)), approved).text

        for render in (to_html, *RENDERERS.values()):
            read_and_follow(page, shop, render(safe))
        assert outsider.paths == []
        visits = [path for path in shop.paths if path != "/favicon.ico"]
        assert visits == ["/reply", "/returns"] * (1 + len(RENDERERS))

        read_and_follow(page, shop, RENDERERS["cmark-gfm"](text))
        assert set(outsider.paths) - {"/favicon.ico"} == {f"/{name}" for name in LEAKS}
