"""A node's own key or certificate, and its way through an HTTP proxy."""

import base64
import contextlib
import json
import select
import socket
import socketserver
import subprocess
import threading

import pytest

import roost
from roost import fl


@pytest.mark.parametrize("kind", ["own", "rsa:2048", "ed25519"])
def test_a_node_with_its_own_key_or_certificate_takes_part_and_no_other_can(world, kind):
    key, public, other = (world.folder / name for name in ("key", "key.pub", "other"))
    if kind == "own":
        fl.make_key(key)
    else:
        request = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=site", "-newkey", kind]
        subprocess.run([*request, "-keyout", key, "-out", public], check=True)
    fl.make_key(other)
    link = world.link()
    with pytest.raises(roost.InvalidRequest, match="holds a private key"):
        world.invite("a", public_key=key)
    world.invite("a", public_key=public)
    with pytest.raises(roost.InvalidRequest, match="already that of the node a"):
        world.invite("twin", public_key=public)
    for wrong, words in [(None, "name the file of the private key"), (other, "another key")]:
        with pytest.raises(roost.InvalidRequest, match=words):
            world.node("a", key=wrong)

    # Whoever has the invitation can edit it, so the link has to check the key too.
    invitation = json.loads((world.folder / "a.json").read_text())
    world.invite("b", public_key=f"{other}.pub")
    others = json.loads((world.folder / "b.json").read_text())
    link.revoke("b")
    for forged, with_key in [
        (invitation | {"node_fingerprint": others["node_fingerprint"]}, other),
        (invitation | {"link_fingerprint": others["link_fingerprint"]}, key),
        (invitation | {"node_fingerprint": "", "key": invitation["node_fingerprint"]}, None),
        (others, other),
    ]:
        (world.folder / "b.json").write_text(json.dumps(forged))
        with pytest.raises(roost.AccessDenied):
            world.node("b", key=with_key).result(60)

    world.node("a", key=key)
    assert link.result(200).history[1].training.counted == ["a"]


class Tunnel(socketserver.StreamRequestHandler):
    """Answers CONNECT for any target with the test's link, and cuts the first tunnel."""

    def handle(self):
        lines = [each.decode().strip() for each in iter(self.rfile.readline, b"\r\n")]
        self.server.requests.append(lines[0])
        if f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}" not in lines:
            self.wfile.write(b"HTTP/1.1 407 Who are you\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 Connection")
        self.wfile.write(b" established\r\n\r\n")
        left = 6 if len(self.server.requests) == 1 else -1
        with socket.create_connection(self.server.link) as far, contextlib.suppress(OSError):
            while left := left - 1:
                source = select.select([far, self.request], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (self.request if source is far else far).sendall(data)


@pytest.mark.parametrize("by", ["option", "variable"])
def test_a_node_dials_through_a_proxy(world, monkeypatch, by):
    link = world.link(rounds=3)
    proxy = world.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel))
    proxy.daemon_threads, proxy.requests = True, []
    proxy.link = tuple(link.addresses[0].split(":"))
    threading.Thread(target=proxy.serve_forever).start()
    world.callback(proxy.shutdown)
    world.invite("a", "link.invalid:443")

    def through(credentials):
        url = f"http://{credentials}@127.0.0.1:{proxy.server_address[1]}"
        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", url if by == "variable" else "")
        return world.node("a", proxy=url if by == "option" else None)

    with pytest.raises(roost.AccessDenied, match="407 Who are you"):
        through("me:wrong").result(200)
    proxy.requests.clear()
    through("me:p%40ss").result(200)
    assert link.result(200).model["w"].tolist() == [3] * 3
    assert proxy.requests[:2] == ["CONNECT link.invalid:443 HTTP/1.1"] * 2
    assert "p%40ss" not in (world.folder / "a/audit.log").read_text()
