"""Stands in for `ssl`, which libraries import. TLS is the host's, so nothing here has an effect."""

import enum
from collections.abc import Callable
from typing import Any

OPENSSL_VERSION, OPENSSL_VERSION_INFO = "OpenSSL 3.0.0 (a stand-in)", (3, 0, 0, 0, 0)
VerifyMode = enum.IntEnum("VerifyMode", "CERT_NONE CERT_OPTIONAL CERT_REQUIRED", start=0)
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode
Purpose = enum.Enum("Purpose", "SERVER_AUTH CLIENT_AUTH")
TLSVersion = enum.IntEnum("TLSVersion", "TLSv1 TLSv1_1 TLSv1_2 TLSv1_3", start=769)
PROTOCOL_TLS, PROTOCOL_TLS_CLIENT = 2, 16


class SSLError(OSError):
    pass


SSLCertVerificationError = CertificateError = SSLEOFError = SSLZeroReturnError = SSLError
SSLWantReadError = SSLWantWriteError = SSLSyscallError = SSLError


class SSLContext:
    options, verify_flags, verify_mode = 0, 0, CERT_REQUIRED

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name.startswith(("_", "wrap_")):
            raise AttributeError(f"SSLContext.{name}: a plugin has no sockets")
        return lambda *_, **__: None


class SSLObject:
    pass


class SSLSocket:
    pass


class MemoryBIO:
    pass


create_default_context = _create_default_https_context = _create_unverified_context = SSLContext
