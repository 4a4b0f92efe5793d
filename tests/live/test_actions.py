"""What a refused client sees, and what the backend is left with."""

import email.utils
import json
import time

import pytest

from lab import BACKEND, wait_until

REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def start_with_quota_spent(lab, action="reply", **options):
    appliance = lab.start({"rules": [{"name": "r", "limit": "1/h", "action": action}]}, **options)
    assert lab.client.request().status == 200
    return appliance


def assert_backend_saw_no_more(lab, requests=1):
    wait_until(lambda: not lab.backend_side.open_connections(), "the backend's connections to end")
    assert len(lab.nginx.requests()) == requests


def test_pythons_client_reads_the_whole_reply(lab, driver):
    start_with_quota_spent(lab, driver=driver)
    reply = lab.client.request()

    wait = reply.headers["Retry-After"]
    assert reply.status == 429
    assert 3540 < int(wait) <= 3600
    assert reply.headers["Content-Type"] == "application/json"
    assert abs(email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp()
               - time.time()) < 30
    for prefix in ("RateLimit-", "X-RateLimit-"):
        assert [reply.headers[prefix + name] for name in ("Limit", "Remaining", "Reset")] == [
            "1", "0", wait]
    assert json.loads(reply.body) == {
        "error": "rate_limit_exceeded",
        "message": f"Too many requests. Please retry in {wait} seconds."}
    assert_backend_saw_no_more(lab)


def test_a_reply_to_head_has_no_body_and_ends_in_fin(lab):
    start_with_quota_spent(lab)
    with lab.client.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(REQUEST.replace(b"GET", b"HEAD"))
        reply = stream.read()
    assert reply.startswith(b"HTTP/1.1 429 Too Many Requests\r\n")
    assert reply.endswith(b"\r\n\r\n")


def test_curl_reads_the_reply_also_in_the_middle_of_an_upload(lab):
    start_with_quota_spent(lab)
    upload = lab.folder / "upload"
    upload.write_bytes(bytes(5_000_000))
    for options in ([], ["-T", upload], ["-T", upload, "-H", "Expect:"]):
        output = lab.client.curl("-i", "-m", "20", *options, f"http://{BACKEND}/files/x").stdout
        assert output.startswith("HTTP/1.1 429 Too Many Requests\n")
        assert output.rstrip().endswith('seconds."}')
    assert_backend_saw_no_more(lab)


def test_curl_retries_when_told_to_and_then_passes(lab):
    lab.start("rules: [{name: r, limit: 1/s}]")
    url = f"http://{BACKEND}/"
    assert lab.client.curl("--fail", "--retry", "1", url, url).stdout == "ok\nok\n"


def test_wrk_counts_refusals_and_no_socket_error(lab, driver):
    appliance = lab.start("rules: [{name: r, limit: 10/h}]", driver=driver)
    load = lab.client.wrk()
    assert load.socket_errors == 0, load.output
    assert load.refused == load.requests - 10 > 0, load.output
    assert appliance.stats()["requests"]["allowed"] == 10
    assert_backend_saw_no_more(lab, requests=10)


def test_drop_leaves_the_client_with_nothing_and_counts_no_retransmission(lab, driver):
    appliance = start_with_quota_spent(lab, "drop", driver=driver)
    with lab.client.connect() as connection:
        connection.sendall(REQUEST)
        connection.settimeout(0.8)  # Linux retransmits after 0.2 s and after 0.6 s.
        with pytest.raises(TimeoutError):
            connection.recv(1)
        assert_backend_saw_no_more(lab)
    assert appliance.stats()["requests"]["refused"] == 1


def test_reset_ends_both_sides(lab, driver):
    start_with_quota_spent(lab, "reset", driver=driver)
    with lab.client.connect() as connection:
        connection.sendall(REQUEST)
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
        assert_backend_saw_no_more(lab)
