"""What debian/ and the systemd unit say, held against the programs and the rest of the tree."""

import os
import pathlib
import re
import shutil

from lab import binary, run

TOP = pathlib.Path(__file__).parents[2]
NOBODY = 65534
ONE_AN_HOUR = "rules: [{name: r, limit: 1/h}]"


def test_the_package_has_the_programs_version():
    version = re.match(r"headgate \((.*)\)", (TOP / "debian/changelog").read_text())[1]
    assert run(binary("headgate"), "--version").stdout == f"headgate {version}\n"


def test_the_package_asks_for_the_libraries_that_install_deps_does():
    def libraries(text):
        return set(re.findall(r"[\w-]+-dev\b", text))

    group = re.search(r'\[build\]="([^"]*)"', (TOP / "tools/install-deps").read_text())[1]
    only_for_tests = {"libbenchmark-dev", "libgmock-dev", "libgtest-dev"}
    assert libraries((TOP / "debian/control").read_text()) == libraries(group) - only_for_tests


def start_as_the_service(lab, appliance):
    """As a user other than root, with the unit's capabilities."""
    unit = (TOP / "config/systemd/headgate.service.in").read_text()
    names = re.search(r"(?m)^AmbientCapabilities=(.*)", unit)[1].lower().split()
    capabilities = ",".join(["-all", *(name.replace("cap_", "+") for name in names)])
    program = shutil.copy(binary("headgate"), lab.new_folder())  # The checkout may be private.
    for folder in (lab.folder, appliance.folder, pathlib.Path(program).parent):
        os.chown(folder, NOBODY, NOBODY)
    process = lab.spawn(
        lab.appliance_side, "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups",
        "--no-new-privs", "--bounding-set", capabilities, "--inh-caps", capabilities,
        "--ambient-caps", capabilities, "env", f"RUNTIME_DIRECTORY={appliance.folder}",
        program, "run", "-c", appliance.config_path)
    process.wait_until(lambda: re.search(r"\bready\b", process.log()), "ready")
    return process


def test_the_units_capabilities_are_enough_also_after_a_crash(lab, driver):
    appliance = lab.appliance(ONE_AN_HOUR, driver=driver)
    for _ in range(2):
        process = start_as_the_service(lab, appliance)
        assert lab.client.statuses(2) == [200, 429]
        process.kill()


def test_root_does_not_detach_from_under_the_service(lab):
    appliance = lab.appliance(ONE_AN_HOUR)
    start_as_the_service(lab, appliance)
    users = lab.folder / "passwd"
    users.write_text(f"headgate:x:{NOBODY}:{NOBODY}::/:/usr/sbin/nologin\n")
    result = lab.appliance_side.run(
        "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"', users,
        binary("headgate"), "detach", "-c", appliance.config_path, check=False)
    assert result.returncode == 1 and "in use by another Headgate" in result.stderr
    assert lab.client.statuses(2) == [200, 429]
