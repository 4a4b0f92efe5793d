"""The recipe of docs/deployment.md for a server on the appliance's own host, run as written."""

import pathlib
import re

from lab import BACKEND

PAGE = pathlib.Path(__file__).parents[2] / "docs" / "deployment.md"


def test_a_server_on_the_same_host_is_limited_and_survives_a_crash(lab):
    # The backend's namespace is the host, and a plain bridge is the network.
    lab.bridge()
    host = lab.appliance_side = lab.backend_side
    section = PAGE.read_text().split("## In front of a server on the same host")[1]
    script, config, undo = re.findall(r"```\w+\n(.*?)```", section, re.S)[:3]

    def shell(text):
        text = text.replace("192.0.2.10", BACKEND).replace("192.0.2.1", "10.80.0.10")
        host.run("sh", "-ec", text)

    assert lab.client.request().status == 200
    shell(script)
    appliance = lab.start(config.replace("100/s", "2/h"))
    assert lab.client.statuses(3) == [200, 200, 429]
    appliance.kill()
    assert lab.client.statuses(3) == [200] * 3
    appliance.command("detach")
    shell(undo)
    assert lab.client.request().status == 200
