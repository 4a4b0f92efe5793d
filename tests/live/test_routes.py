"""Rules in front of a real Express app, which decides what reaches a handler."""

import base64
import itertools

import pytest

from lab.client import head
from lab.network import CLIENTS

APP = """
const app = require("express")();
const says = (name) => (request, response) => response.set("Handler", name).end();
app.post("/login", says("login"));
app.post("/signup.:format?", says("signup"));
app.get("/report", says("report"));
app.get("/search/:text", says("search"));
app.get("/health", says("health"));
app.get("/last", (request, response) => response.end([request.query.key].flat().pop()));
app.listen(80, () => console.log("listening"));
"""

RULES = """
rules:
  - {name: login, match: {route: POST /login}, limit: 1/h}
  - {name: signup, match: {route: POST /signup}, limit: 1/h}
  - {name: report, match: {route: GET /report}, limit: 1/h}
  - {name: search, match: {route: /search/*}, except: {path: /health}, limit: 1/h}
"""


@pytest.fixture
def lab(new_lab):
    lab = new_lab(nginx=None)
    express = lab.spawn(lab.backend_side, "env", "NODE_PATH=/usr/share/nodejs", "node", "-e", APP)
    express.wait_until(lambda: "listening" in express.log(), "Express", timeout=60)
    return lab


def send(lab, method, target, headers=None, source=None):
    with lab.client.converse(source=source) as conversation:
        conversation.send(head(target, method, headers))
        return conversation.response(method)


def spellings():
    paths = ["/login", "/signup", "/report", "/search/a", "/search/..", "/search/..%2Fhealth",
             "/search/%2e%2e"]
    forms = ["{}", "{}/", "{}.json", "{}#x", "{}\\#x", "http://lab{}/?a"]
    for method, path, case, form in itertools.product(
            ["GET", "HEAD", "POST"], paths, [str, str.upper], forms):
        yield method, form.format(case(path))


def test_no_spelling_that_reaches_a_handler_gets_round_its_route(lab):
    lab.start(RULES + f"exempt: {CLIENTS[1]}")
    handled = [(method, target) for method, target in spellings()
               if "Handler" in send(lab, method, target, source=CLIENTS[1]).headers]
    assert {("POST", "/LOGIN"), ("POST", "/login/"), ("POST", "/signup.json"), ("HEAD", "/report"),
            ("GET", "/search/..%2Fhealth"), ("GET", "/search/..")} <= set(handled)

    for request in ["POST /login", "POST /signup", "GET /report", "GET /search/a"]:
        assert send(lab, *request.split()).status == 200
    assert [request for request in handled if send(lab, *request).status != 429] == []
    assert send(lab, "GET", "/health").headers["Handler"] == "health"
    assert send(lab, "GET", "/login").status == 404


def test_keys_are_charged_as_the_app_may_read_them(lab):
    lab.start(f"""
        trusted_proxies: {CLIENTS[1]}
        client_header: Forwarded
        rules:
          - {{name: key, match: {{path: /last}}, key: "query:key", limit: 2/h}}
          - {{name: user, match: {{path: /login}}, key: basic_user, ignore_case: true, limit: 1/h}}
          - {{name: client, match: {{path: /report}}, limit: 1/h}}
    """)
    answers = [send(lab, "GET", f"/last?key=junk{n}&key=k1") for n in range(3)]
    assert [answer.status for answer in answers] == [200, 200, 429]
    assert answers[0].body == b"k1"

    def log_in(credentials):
        header = {"Authorization": "Basic " + base64.b64encode(credentials).decode()}
        return send(lab, "POST", "/login", header).status

    assert [log_in(b"ann:a"), log_in(b"ANN:b"), log_in(b"bob:a")] == [200, 429, 200]

    clients = ['"[64:ff9b::c000:207]"', '"[64:ff9b::c633:6401]"', "192.0.2.7"]
    assert [send(lab, "GET", "/report", {"Forwarded": f"for={client}"}, CLIENTS[1]).status
            for client in clients] == [200, 200, 429]
