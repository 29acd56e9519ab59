import datetime
import ipaddress

import pytest
from aiohttp.test_utils import unused_port
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import worldroom
from waiting import near, next_event, until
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


@pytest.fixture
def two_servers(tmp_path):
    write_certificate(tmp_path)
    ports = [unused_port(), unused_port()]

    def server(port):
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "tls": True}
        config = {
            "server_name": f"127.0.0.1:{port}",
            "tls_certificate_path": str(tmp_path / "tls.crt"),
            "tls_private_key_path": str(tmp_path / "tls.key"),
            "federation_custom_ca_list": [str(tmp_path / "tls.crt")],
            "federation_domain_whitelist": [f"127.0.0.1:{each}" for each in ports],
            "ip_range_blacklist": [],
            "listeners": [listener | {"resources": [{"names": ["federation"]}]}],
        }
        return Homeserver(tmp_path / str(port), config=config)

    with server(ports[0]) as here, server(ports[1]) as there:
        yield here, there


async def test_someone_on_another_server_joins_by_id_with_via(two_servers, user, floor):
    ada, bob = [await user(*pair) for pair in zip(("ada", "bob"), two_servers, strict=True)]
    room_id = await ada.create_world("Far away", scene=floor, public=True)
    assert ":" not in room_id
    with pytest.raises(worldroom.Refused, match="via="):
        async with bob.join(room_id):
            pass
    link = f"https://matrix.to/#/{room_id}?via={ada.user_id.split(':', 1)[1]}"
    async with ada.join(room_id) as here, bob.join(link) as there:
        assert here.host == there.host == ada.user_id
        await there.me.walk_to((2, 0, 1))  # on a scene fetched across servers
        await until(lambda: near(here.people[there.me.visit].position, (2, 0, 1), 0.06))
        events = there.events()
        await here.say("hello")
        assert await next_event(events, worldroom.Chat) == worldroom.Chat(ada.user_id, "hello")
