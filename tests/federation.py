"""Two Synapses that federate with each other on loopback."""

import contextlib
import datetime
import ipaddress

from aiohttp.test_utils import unused_port
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from worldroom.testing import Homeserver


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "tls.crt").write_bytes(certificate.public_bytes(pem))
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


@contextlib.contextmanager
def two_servers(folder, **more_config):
    write_certificate(folder)
    ports = [unused_port(), unused_port()]

    def server(port):
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "tls": True}
        config = {
            "server_name": f"127.0.0.1:{port}",
            "tls_certificate_path": str(folder / "tls.crt"),
            "tls_private_key_path": str(folder / "tls.key"),
            "federation_custom_ca_list": [str(folder / "tls.crt")],
            "federation_domain_whitelist": [f"127.0.0.1:{each}" for each in ports],
            "ip_range_blacklist": [],
            "listeners": [listener | {"resources": [{"names": ["federation"]}]}],
        }
        return Homeserver(folder / str(port), config=config | more_config)

    with server(ports[0]) as here, server(ports[1]) as there:
        yield here, there
