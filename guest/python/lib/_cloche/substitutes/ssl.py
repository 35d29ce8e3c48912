"""The names of the `ssl` module, for HTTP clients to hold their settings in.

The host makes every TLS connection and always checks the certificate, so the settings have no
effect.
"""

import enum
from typing import Any, NoReturn

from _cloche import hints

# urllib3 refuses to work with a library that it takes for an old one.
OPENSSL_VERSION = "OpenSSL 3 (on the host)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_SNI = HAS_ALPN = HAS_TLSv1_2 = HAS_TLSv1_3 = HAS_NEVER_CHECK_COMMON_NAME = True

PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = 3, 4, 5
PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 16, 17
OP_NO_SSLv2, OP_NO_SSLv3 = 0, 0x2000000
OP_NO_TLSv1, OP_NO_TLSv1_1, OP_NO_TLSv1_2 = 0x4000000, 0x10000000, 0x8000000
OP_NO_COMPRESSION, OP_NO_TICKET = 0x20000, 0x4000
VERIFY_DEFAULT, VERIFY_X509_STRICT, VERIFY_X509_PARTIAL_CHAIN = 0, 0x20, 0x80000


class VerifyMode(enum.IntEnum):
    CERT_NONE = 0
    CERT_OPTIONAL = 1
    CERT_REQUIRED = 2


CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode


class TLSVersion(enum.IntEnum):
    MINIMUM_SUPPORTED = -2
    MAXIMUM_SUPPORTED = -1
    TLSv1 = 769
    TLSv1_1 = 770
    TLSv1_2 = 771
    TLSv1_3 = 772


class Purpose(enum.Enum):
    SERVER_AUTH = enum.auto()
    CLIENT_AUTH = enum.auto()


class SSLError(OSError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


CertificateError = SSLCertVerificationError


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise hints.unsupported("open TLS connections", hints.SOCKETS)


def _ignore(*args: object, **kwargs: object) -> None:
    """The host has its own certificates and ciphers."""


class SSLSocket:
    __init__ = _refuse


class SSLObject:
    __init__ = _refuse


class MemoryBIO:
    __init__ = _refuse


class SSLContext:
    check_hostname = hostname_checks_common_name = True
    verify_mode = CERT_REQUIRED
    verify_flags = options = 0
    minimum_version = TLSVersion.TLSv1_2
    maximum_version = TLSVersion.MAXIMUM_SUPPORTED
    post_handshake_auth = False

    load_cert_chain = load_default_certs = load_verify_locations = _ignore
    set_alpn_protocols = set_ciphers = set_default_verify_paths = _ignore
    wrap_bio = wrap_socket = _refuse

    def __init__(self, protocol: int = PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol


def create_default_context(purpose: Purpose = Purpose.SERVER_AUTH, **options: Any) -> SSLContext:
    return SSLContext()


_create_default_https_context = _create_unverified_context = create_default_context
_create_stdlib_context = create_default_context
get_server_certificate = _refuse
