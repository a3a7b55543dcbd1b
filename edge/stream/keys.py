"""Making and reading the CURVE keys that protect a stream.

They come as two files, each with one end's secret key and the other end's public key.
"""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import zmq
from msgspec import Meta

from edge.util.errors import UserError

ENDS = ("vehicle", "operator")
_MAX_BYTES = 4096
_Z85 = Annotated[str, Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class Key(msgspec.Struct, frozen=True):
    """One end's key file: its own secret key, and the other end's public key."""

    format: Literal[1]
    secret: _Z85
    peer: _Z85

    def callback(self, _domain: str, offered: bytes) -> bool:
        """Whether to let a caller in. pyzmq's authenticator asks by this name."""
        return offered == self.peer.encode()


def make_keys(folder: Path) -> list[Path]:
    paths = [folder / f"{end}.key" for end in ENDS]
    if taken := [path for path in paths if path.exists()]:
        raise UserError(f"{taken[0]} exists, and keys are never replaced: give another folder")
    folder.mkdir(parents=True, exist_ok=True)
    pairs = [zmq.curve_keypair() for _ in ENDS]
    for path, (_, secret), (peer, _) in zip(paths, pairs, pairs[::-1], strict=True):
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(msgspec.json.encode(Key(1, secret.decode(), peer.decode())) + b"\n")
    return paths


def read_key(path: Path | str | None) -> Key | None:
    if path is None:
        return None
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        try:
            key = msgspec.json.decode(file.read(_MAX_BYTES), type=Key)
            for part in (key.secret, key.peer):
                zmq.curve_public(part.encode())
        except (msgspec.DecodeError, zmq.ZMQError):  # their words could quote the secret
            raise UserError(f"{path} is not a key file from `aris-edge keys`") from None
    return key
