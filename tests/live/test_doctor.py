"""`headgate doctor`, and the one line with which `run` refuses a host that is not ready."""

import pytest

from lab import binary

RULES = {"rules": [{"name": "r", "limit": "1/h"}]}


def test_a_ready_host_has_no_finding_to_mend(lab, driver, redis):
    config = {"rules": [{"name": "r", "limit": "1/s"}], "redis": {"url": redis.url}}
    appliance = lab.appliance(config, driver=driver)
    lines = appliance.command("doctor").stdout.splitlines()
    assert not [line for line in lines if line.startswith(("warning", "error"))]
    for topic in ("privileges", "MTU", "offload", "hugepages", "redis"):
        assert any(topic in line for line in lines), topic


@pytest.mark.parametrize("driver, harm, remedy", [
    ("af_packet", "ethtool -K inside gro on", "ethtool -K inside gro off"),
    ("af_packet", "sysctl net/ipv6/conf/inside/disable_ipv6=0",
     "sysctl net/ipv6/conf/inside/disable_ipv6=1"),
    ("af_xdp", "ip link set inside mtu 1400", "ip link set inside mtu 1508"),
    ("af_xdp", "ip link set inside mtu 2000", "ip link set inside mtu 1500"),
    ("af_xdp", "ethtool -L inside rx 2 tx 2", "ethtool -L inside rx 1 tx 1"),
])
def test_the_remedy_mends_the_finding(new_lab, driver, harm, remedy):
    lab = new_lab(queues=2, nginx=None)
    lab.appliance_side.run(*"ethtool -L inside rx 1 tx 1".split())
    appliance = lab.appliance(RULES, driver=driver)
    lab.appliance_side.run(*harm.split())
    assert f"`{remedy}`" in appliance.command("doctor").stdout
    lab.appliance_side.run(*remedy.split())
    assert all(line.startswith("ok") for line in appliance.command("doctor").stdout.splitlines()
               if "ports.inside" in line)


def test_an_absent_redis_fails_the_check(lab):
    appliance = lab.appliance({**RULES, "redis": {"url": f"unix://{lab.folder}/none.sock"}})
    result = appliance.command("doctor", check=False)
    assert result.returncode == 1 and "error    redis:" in result.stdout


@pytest.mark.parametrize("config, words", [
    ({"ports": {"inside": {"interface": "absent0"}}}, "no interface absent0"),
    ({"ports": {"inside": {"pci": "ffff:ff:1f.7"}}}, "no PCI device ffff:ff:1f.7"),
    ({"ports": {"inside": {"vdev": "net_absent0"}}}, "cannot open net_absent0"),
    ({"ports": {"inside": {"vdev": "net_null0,colour=red"}}}, "cannot open net_null0"),
    ({"workers": [1000]}, "cannot run on CPU 1000"),
    ({"dpdk": {"mtu": 9000}}, "af_xdp takes an MTU of at most"),
    ({"dpdk": {"eal_args": ["--colour"]}}, "--colour"),
])
def test_run_refuses_in_one_line(new_lab, config, words):
    result = new_lab(nginx=None).appliance({**RULES, **config}).command("run", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr and result.stderr.count("\n") == 1, result.stderr


def test_lack_of_privilege_is_one_line(lab, driver):
    appliance = lab.appliance(RULES, driver=driver)
    result = lab.appliance_side.run("setpriv", "--bounding-set=-net_admin,-net_raw",
                                    binary("headgate"), "run", "-c", appliance.config_path,
                                    check=False)
    assert result.returncode == 1
    assert "CAP_NET_RAW; run as root" in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("setup, refused", [
    (["address add 192.0.2.1/24 dev inside"], True),
    (["address add 192.0.2.1/24 dev inside label inside:1"], True),
    (["address add 2001:db8::1/64 dev inside"], True),
    (["link add br0 type bridge", "link set inside master br0",
      "address add 192.0.2.1/24 dev br0"], True),
    (["address add fe80::1/64 dev inside"], False),
])
def test_an_interface_with_the_hosts_address_needs_force(new_lab, setup, refused):
    lab = new_lab(nginx=None)
    lab.appliance_side.sysctl("net.ipv6.conf.inside.disable_ipv6", 0)
    lab.appliance_side.ip(*setup)
    appliance = lab.appliance(RULES)
    assert appliance.command("doctor", check=False).returncode == int(refused)
    if refused:
        result = appliance.command("run", check=False)
        assert result.returncode == 1 and "--force" in result.stderr
    process = lab.spawn(lab.appliance_side, binary("headgate"), "run", "-c", appliance.config_path,
                        *(["--force"] if refused else []))
    process.wait_until(lambda: "ready" in process.log(), "ready")
    assert process.stop() == 0


def test_an_mtu_that_the_driver_refuses_is_logged(new_lab):
    lab = new_lab(nginx=None)
    lab.appliance_side.ip("link add narrow link inside type macvlan")  # No wider than its parent.
    ports = {"inside": {"interface": "narrow", "driver": "af_packet"}}
    log = lab.start({**RULES, "ports": ports, "dpdk": {"mtu": 2000}}, driver="af_packet").log()
    assert "narrow: its driver refuses an MTU of 2000, so packets over 1500 bytes" in log
    assert "outside: its driver refuses" not in log
