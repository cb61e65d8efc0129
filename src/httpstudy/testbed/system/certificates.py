"""Throw-away certificates for the testbed's addresses. Their keys never reach a study."""

import datetime
import ipaddress
import ssl
from functools import cache
from pathlib import Path
from typing import NamedTuple

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

HOST = "127.0.0.1"
DOMAIN = ".httpstudy.localhost"  # 10-0-0-1 before it is a name for the address 10.0.0.1


class Certificate(NamedTuple):
    pem: bytes
    key_pem: bytes


def system_trust() -> Path:
    """Return the file of the authorities of this machine, or else Mozilla's."""
    return Path(ssl.get_default_verify_paths().cafile or certifi.where())


@cache
def certificate(key_type: str, *more_addresses: str) -> Certificate:
    """Return a self-signed certificate with an `ecdsa` (P-256) key, or one such as `rsa2048`."""
    key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
    if key_type == "ecdsa":
        key = ec.generate_private_key(ec.SECP256R1())
    else:
        bits = int(key_type.removeprefix("rsa"))
        key = rsa.generate_private_key(public_exponent=65537, key_size=bits)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "httpstudy")])
    addresses = [x509.IPAddress(ipaddress.ip_address(each)) for each in (HOST, *more_addresses)]
    names = [*addresses, x509.DNSName(f"*{DOMAIN}")]
    now = datetime.datetime.now(datetime.UTC)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=90))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return Certificate(
        signed.public_bytes(pem),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )
