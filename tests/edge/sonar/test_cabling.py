"""A directly cabled sonar, on a virtual cable between two network namespaces of the test's own."""

import os
import shutil
import subprocess
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.helpers import COMMAND, ROOT

SONAR = "169.254.4.210"


@pytest.fixture
def cable():
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("network namespaces need root, and iproute2")
    vehicle, sonar = (f"aris-{end}-{uuid.uuid4().hex[:8]}" for end in ("vehicle", "sonar"))

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True)

    with ExitStack() as stack:
        for name in (vehicle, sonar):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
            ip(f"-n {name} link set lo up")
        ip(f"-n {vehicle} link add eth0 type veth peer name eth0 netns {sonar}")
        ip(f"-n {sonar} address add {SONAR}/16 dev eth0")
        for name in (vehicle, sonar):
            ip(f"-n {name} link set eth0 up")
        yield SimpleNamespace(
            aboard=["ip", "netns", "exec", vehicle, *COMMAND],
            at_sonar=["ip", "netns", "exec", sonar, *COMMAND],
            give_address=lambda address: ip(f"-n {vehicle} address add {address} dev eth0"),
        )


def doctor(cable):
    done = subprocess.run([*cable.aboard, "doctor"], capture_output=True, text=True, cwd=ROOT)
    return done.returncode, done.stdout


def test_doctor_and_the_status_say_that_a_link_local_address_is_lacking(cable, start):
    status, printed = doctor(cable)
    assert (status, "eth0 has a cable, but no address" in printed) == (1, True)
    sonar = start("sonar", "--control", "--no-record", command=cable.aboard)
    assert "needs a link-local one" in sonar.stderr.readline()

    cable.give_address("192.0.2.2/24")  # as a tether's network would
    beyond = "--address", SONAR, "--beacons-to", "255.255.255.255", "--open-to-network"
    assert "ready" in start("emulate", *beyond, command=cable.at_sonar).stderr.readline()
    lack = f"the sonar is at {SONAR}, and this machine has no link-local address"
    assert any(lack in line for line in sonar.stderr)
    status, printed = doctor(cable)
    assert (status, lack in printed, "ipv4.method link-local" in printed) == (1, True, True)

    cable.give_address("169.254.1.1/16")
    assert "aris-edge: streaming\n" in sonar.stderr
    assert doctor(cable)[0] == 0
