"""CURVE keys in files, in the certificate format that pyzmq and CZMQ read."""

import logging
import os
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils import z85

from ..paths import PathText

logger = logging.getLogger(__name__)

PUBLIC_SUFFIX = ".key"
SECRET_SUFFIX = ".key_secret"

_Z85_KEY = re.compile(rb"[%s]{40}" % re.escape(z85.Z85CHARS))
_MAX_FILE_BYTES = 1 << 16


@dataclass(frozen=True)
class Key:
    """A key that has been read, in Z85."""

    public: bytes
    secret: bytes | None = field(default=None, repr=False)


KeySource = PathText
"""A key's file."""
ClientKeys = tuple[Key, Key] | None
"""A client's own, and its server's."""


def create_pair(name: str) -> tuple[Path, Path]:
    """Write a new secret and public key file, or raise ``OSError`` and leave neither."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    shared = f'metadata\ncurve\n    public-key = "{public}"\n'
    files = {
        Path(name + SECRET_SUFFIX): (0o600, f'{shared}    secret-key = "{secret}"\n'),
        Path(name + PUBLIC_SUFFIX): (0o644, shared),
    }
    Path(name).parent.mkdir(0o700, parents=True, exist_ok=True)
    made = []
    try:
        for path, (mode, text) in files.items():
            # O_EXCL also refuses a symbolic link, so the secret cannot be led elsewhere.
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            made.append(path)
            with open(descriptor, "w", encoding="ascii") as file:
                file.write(text)
    except BaseException:
        for path in made:
            path.unlink()
        raise
    return made[0], made[1]


def read_secret(setting: str, source: KeySource) -> Key:
    """Read one's own key pair, or raise ``ValueError`` naming ``setting``."""
    secret = _read(setting, source).secret
    if secret is None:
        raise ValueError(f"{setting}: {source} is a public key; give the {SECRET_SUFFIX} file")
    if os.stat(source).st_mode & 0o004:
        logger.warning("every user of this machine can read the secret key %s", source)
    return Key(zmq.curve_public(secret), secret)


def read_public(setting: str, source: KeySource) -> Key:
    """Read someone else's public key, or raise ``ValueError`` naming ``setting``."""
    key = _read(setting, source)
    if key.secret is not None:
        raise ValueError(
            f"{setting}: {source} holds a secret key, which only its owner should have;"
            f" give the {PUBLIC_SUFFIX} file"
        )
    return key


def client_keys(key: KeySource | None, server_key: KeySource | None) -> ClientKeys:
    """Read a client's own key and its server's, or neither. Raises ``ValueError``."""
    if key is None and server_key is None:
        return None
    if key is None or server_key is None:
        raise ValueError(
            "key and server_key go together: the client's secret key and the service's public one"
        )
    return read_secret("key", key), read_public("server_key", server_key)


def _read(setting: str, source: KeySource) -> Key:
    # A key that was given in place of its path must not end up in a log.
    if not isinstance(source, str | os.PathLike) or (
        _is_key(os.fsencode(source))
        and PUBLIC_SUFFIX not in str(source)
        and not os.path.exists(source)
    ):
        raise ValueError(f"{setting}: expected the path of a file from `streameval keygen`")
    path, public, secret = Path(source), b"", None
    try:
        if path.stat().st_size <= _MAX_FILE_BYTES and path.is_file():
            public, secret = load_certificate(path)
    except OSError as error:
        raise ValueError(f"{setting}: cannot read {path}: {error.strerror}") from None
    except (ValueError, IndexError):
        pass
    if not _is_key(public) or not (secret is None or _is_key(secret)):
        raise ValueError(f"{setting}: {path} is not a key file; make one with `streameval keygen`")
    return Key(public, secret)


def _is_key(text: bytes) -> bool:
    try:
        return bool(_Z85_KEY.fullmatch(text) and z85.decode(text))
    except struct.error:  # Five digits of Z85 can spell more than 32 bits.
        return False
