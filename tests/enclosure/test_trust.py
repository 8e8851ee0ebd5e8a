"""Each kind of client trusts the run's authority inside, and nothing does outside."""

import pytest

from tests.enclosure.conftest import Shell

URL = "https://stranger.example/"
JAVA = f"""class Get {{ public static void main(String[] none) throws Exception {{
    System.out.print(new String(new java.net.URL("{URL}").openStream().readAllBytes())); }} }}"""
CERTIFI = f"""import certifi, ssl, urllib.request
context = ssl.create_default_context(cafile=certifi.where())
print(urllib.request.urlopen("{URL}", context=context).read().decode())"""
CHROMIUM = "chromium --headless --disable-gpu --disable-background-networking --no-first-run --dump-dom"


@pytest.mark.parametrize(
    "command",
    [
        f"env -i curl -sS {URL}",
        "python with_certifi.py",
        pytest.param(
            f"node -e 'fetch(\"{URL}\").then(r => r.text()).then(console.log)'",
            marks=pytest.mark.needs("node"),
        ),
        pytest.param("java Get.java", marks=pytest.mark.needs("javac")),
        pytest.param(
            f"{CHROMIUM} {URL} 2>/dev/null | sed 's/<[^>]*>//g'", marks=pytest.mark.needs("chromium")
        ),
    ],
    ids=["system", "certifi", "node", "java", "chromium"],
)
def test_a_client_trusts_the_gateway(network, stranger, command):
    network.write("Get.java", JAVA)
    network.write("with_certifi.py", CERTIFI)
    assert Shell(network)(command) == "ok"


def test_pythons_own_sitecustomize_still_runs(network):
    network.write("lib/sitecustomize.py", "print('mine')")
    assert Shell(network, env={"PYTHONPATH": "lib"})("python -c pass") == "mine"
    assert Shell(network)("python -c pass") == ""


def test_the_authority_is_in_no_file_outside(network):
    shell = Shell(network)
    line = shell("tail -3 $SSL_CERT_FILE | head -1")
    assert shell(f"grep -rlF -- '{line}' ~ /etc/ssl/certs/*.crt")
    found = network.run(
        ["grep", "-rlF", "-e", line, "-e", "PRIVATE KEY", network.folder, "/run/user", "/etc/ssl/certs"]
    )
    assert found.stdout == ""
