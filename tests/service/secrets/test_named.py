"""One list says what a credential is called, for recorded arguments, free text, the gateway and the logs."""

import json
import logging

from hypothesis import given
from hypothesis import strategies as st

from tests.support.traffic_rig import window
from turnout.access.caller import ANYONE
from turnout.config.settings import Settings
from turnout.gateway.providers.secrets import Secrets
from turnout.observability.logs import _Formatter
from turnout.secrets.text import masked
from turnout.secrets.values import each_text, without_named
from turnout.traffic import audit
from turnout.traffic.recorder import Recorder
from turnout_bandit import open_store

VALUE = "open-sesame"  # nothing but its name shows what it is
SECRET = """auth AUTH Auth basicAuth auth_header oauth authentication Authorization proxy-authorization credentials
    Credential awsCredentials creds X-Api-Key apiKey APIKey APIKEY api.key api_keys stripe_key privateKey passWord
    PGPASS db_pass passwd pwd passphrase client_secret secrets access_tokens refreshToken X-Auth-Token Set-Cookie
    cookies session_id jwt bearer otp GITHUB_PAT password_for_user secretForHost psk recovery_code mfa_code""".split()  # noqa: SIM905
PLAIN = """author authors authority coAuthor max_tokens maxTokens tokenizer token_count pageToken next-page-token
    keyword keyboard sort_key primaryKey passenger passage proxy_bypass compass credit_limit credit secretary monkey
    auth_type secret_name password_length session_timeout path pattern signal shipping""".split()  # noqa: SIM905
PAIRS = [("ParameterKey", "ParameterValue"), ("field", "value"), ("header", "values"), ("element", "text")]


async def recorded(*calls):
    store = await open_store("sqlite:///:memory:")
    recorder = Recorder(store, Settings(record_arguments=True))
    for arguments in calls:
        recorder.called(ANYONE, "me", "api/call", "success", 1.0, arguments)
    await recorder.flush()
    kept = [call.arguments for call in audit.calls(await window(store)).calls]
    await store.close()
    assert len(kept) == len(calls)
    return kept


def places(name):
    """The ways in which a call can carry a named value."""
    return [
        {name: VALUE},
        {"a": [{"b": {name: {"user": "me", "p": [VALUE]}}}]},
        {"body": json.dumps({"a": json.dumps({name: [VALUE]})})},
        {"headers": [{"name": name, "value": VALUE}]},
        {"headers": [[name, VALUE]]},
        {"argv": ["login", f"--{name}", VALUE]},
        {"command": f"""curl -d '{{"{name}": {{"user": "m}}e", "p": "{VALUE}"}}}}' host"""},
        {"command": f"curl -d {json.dumps(json.dumps({name: f'say {VALUE}'}))} host"},
        {"url": f"https://example.org/a?{name}={VALUE}&b=1"},
        {"text": "a " * 30_000, name: "b " * 30_000 + VALUE},
    ]


async def test_a_credentials_name_masks_its_value_wherever_it_stands():
    for name in SECRET:
        assert [kept for kept in await recorded(*places(name)) if VALUE in kept or "[secret]" not in kept] == []
        assert Secrets([{name: VALUE}]).for_reply(VALUE) == "[secret]", name


async def test_so_do_the_usual_ways_of_writing_one():
    texts = """curl -H 'Authorization: Token {}' host|Cookie: a=b; sid={}|password: correct horse {}|curl -u me:{} host
        |db:\n  auth:\n    user: me\n    value: {}|mysql -u root -p{} shop|sshpass -p {} ssh host|me:{}@tcp(db)/shop
        |alter user me with password '{}'|create user me identified by '{}'|<db:Password>{}</db:Password>"""
    calls = [{"text": text.strip().format(VALUE) + "\nvisible"} for text in texts.split("|")]
    calls += [{label: "DBPassword", value: VALUE, "then": "visible"} for label, value in PAIRS]
    assert [kept for kept in await recorded(*calls) if VALUE in kept or "visible" not in kept] == []
    plain = ["docker run -u 1000:1000 image", "mysql -P3306 shop", "I forgot my password, can you help?"]
    assert list(map(masked, plain)) == plain


async def test_other_names_stay_readable():
    for name in [*PLAIN, "key_column"]:
        assert [kept for kept in await recorded(*places(name)) if VALUE not in kept or "[secret]" in kept] == []
    assert Secrets([dict.fromkeys(PLAIN, VALUE)]).for_reply(VALUE) == VALUE


async def test_what_stands_beside_a_credential_is_kept():
    [kept] = await recorded({"auth": ["me", 1234], "use_auth": True, "body": '{"pin": 1234, "id": 7}', "key": 2})
    assert json.loads(kept) == {"auth": "[secret]", "use_auth": True, "body": '{"pin": "[secret]", "id": 7}', "key": 2}


JSON = st.recursive(
    st.text("ab\"\\'{[]}: ", max_size=6), lambda inner: st.lists(inner) | st.fixed_dictionaries({"a": inner})
)


@given(JSON, JSON, st.integers(1, 2))
def test_a_named_value_ends_where_it_ends_however_it_is_quoted(before, after, depth):
    text = {"auth": {"x": before, "y": VALUE, "z": after}, "then": "visible"}
    for _ in range(depth):
        text = json.dumps(text)
    for said in (masked(f"send {text}"), str(each_text(without_named([text]), masked))):
        assert VALUE not in said and "visible" in said


def test_a_librarys_warning_and_an_errors_message_lose_credentials_in_the_log():
    error = ValueError({"credentials": VALUE})
    record = logging.LogRecord("httpx", logging.WARNING, "", 0, "GET /a?auth=%s", (VALUE,), (ValueError, error, None))
    line = _Formatter(as_text=False, debug=True).format(record)
    assert VALUE not in line and line.count("[secret]") == 2
