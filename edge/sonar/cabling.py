"""Whether this machine has the address that it needs to reach a sonar.

With no DHCP server an ARIS takes a link-local address, in 169.254.0.0/16, and this side then needs one too.
"""

import socket
from ipaddress import IPv4Address
from pathlib import Path

import psutil

INTERFACES = Path("/sys/class/net")
_NO_HARDWARE_ADDRESS = "00:00:00:00:00:00"


def missing_address(sonar: str | None) -> str | None:
    """Which address this machine lacks, if any, in words. `sonar` is the sonar's, if that is known."""
    if sonar and not IPv4Address(sonar).is_link_local:
        return None
    addresses = psutil.net_if_addrs()
    ipv4 = {
        name: [each.address for each in own if each.family == socket.AF_INET]
        for name, own in addresses.items()
    }
    if sonar and not any(IPv4Address(each).is_link_local for own in ipv4.values() for each in own):
        return f"the sonar is at {sonar}, and this machine has no link-local address to reach it from"
    if not sonar and (bare := [name for name in _cabled(addresses) if not ipv4[name]]):
        lack = f"{' and '.join(bare[:4])} ha{'ve' if bare[1:] else 's'} a cable, but no address"
        return f"{lack}: a directly cabled sonar needs a link-local one there"
    return None


def _cabled(addresses: dict[str, list]) -> list[str]:
    """The Ethernet ports with something at the other end. A port of a bridge needs no address of its own."""
    running = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    return [
        name
        for name, own in addresses.items()
        if name in running
        and any(each.family == psutil.AF_LINK and each.address != _NO_HARDWARE_ADDRESS for each in own)
        and not any((INTERFACES / name / mark).exists() for mark in ("master", "wireless"))
    ]
