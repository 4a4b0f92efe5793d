"""What debian/ and the systemd unit say, held against the programs and the rest of the tree."""

import os
import pathlib
import re
import shutil

from lab import binary, run

TOP = pathlib.Path(__file__).parents[2]
NOBODY = 65534


def test_the_package_has_the_programs_version():
    version = re.match(r"headgate \((.*)\)", (TOP / "debian/changelog").read_text())[1]
    assert run(binary("headgate"), "--version").stdout == f"headgate {version}\n"


def test_the_package_asks_for_the_libraries_that_install_deps_does():
    def libraries(text):
        return set(re.findall(r"[\w-]+-dev\b", text))

    group = re.search(r'\[build\]="([^"]*)"', (TOP / "tools/install-deps").read_text())[1]
    only_for_tests = {"libbenchmark-dev", "libgmock-dev", "libgtest-dev"}
    assert libraries((TOP / "debian/control").read_text()) == libraries(group) - only_for_tests


def test_the_units_capabilities_are_enough_for_another_user_also_after_a_crash(lab, driver):
    unit = (TOP / "config/systemd/headgate.service.in").read_text()
    names = re.search(r"(?m)^AmbientCapabilities=(.*)", unit)[1].lower().split()
    capabilities = ",".join(["-all", *(name.replace("cap_", "+") for name in names)])
    appliance = lab.appliance("rules: [{name: r, limit: 1/h}]", driver=driver)
    program = shutil.copy(binary("headgate"), appliance.folder)  # The checkout may be private.
    for folder in (lab.folder, appliance.folder):
        os.chown(folder, NOBODY, NOBODY)

    for _ in range(2):
        process = lab.spawn(
            lab.appliance_side, "setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups",
            "--no-new-privs", "--bounding-set", capabilities, "--inh-caps", capabilities,
            "--ambient-caps", capabilities, "env", f"RUNTIME_DIRECTORY={appliance.folder}",
            program, "run", "-c", appliance.config_path)
        process.wait_until(lambda: re.search(r"\bready\b", process.log()), "ready")
        assert lab.client.statuses(2) == [200, 429]
        process.kill()
