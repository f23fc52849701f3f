import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types

from service.gateway.secrets import Secrets

OPAQUE = "a1B2c3D4e5F6g7H8i9J0k1"


@pytest.mark.parametrize(
    ("table", "secret"),
    [
        ({"GITHUB_PERSONAL_ACCESS_TOKEN": "opensesame"}, "opensesame"),
        ({"GITHUB_PAT": "opensesame"}, "opensesame"),
        ({"AWS_SECRET_ACCESS_KEY": "/abc/def+ghi"}, "/abc/def+ghi"),
        ({"WHATEVER": OPAQUE}, OPAQUE),
        ({"Authorization": "Bearer opensesame"}, "opensesame"),
        ({"Cookie": "theme=dark; sid=opensesame"}, "opensesame"),
        ({"DATABASE_URL": "postgresql://app:open%40sesame@db/shop"}, "open@sesame"),
        ({"CONNECTION": "Server=db;User=app;Password=opensesame;"}, "opensesame"),
        ({"OPENAPI_MCP_HEADERS": '{"Authorization": "Bearer opensesame", "Version": "2022"}'}, "opensesame"),
        ({"PRIVATE_KEY": "-----BEGIN-----\nfirst-line\nsecond-line\n-----END-----"}, "second-line"),
    ],
)
def test_credentials_in_variables_and_headers_leave_results(table, secret):
    assert Secrets([table]).for_reply(f"it is {secret}.") == "it is [secret]."


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        (["--api-key", "opensesame"], "opensesame"),
        (["--access-token=opensesame"], "opensesame"),
        (["run", "-e", "SLACK_TOKEN=opensesame", "image"], "opensesame"),
        (["--header", "Authorization: Bearer opensesame"], "opensesame"),
        (["--header", "Authorization:Bearer opensesame"], "opensesame"),
        (["-c", "server --password 'opensesame' --verbose"], "opensesame"),
        (["redis://:opensesame@cache:6379"], "opensesame"),
        (["https://example.com/mcp?profile=a&api_key=opensesame"], "opensesame"),
        ([f"https://example.com/s/{OPAQUE}/mcp"], OPAQUE),
        ([OPAQUE], OPAQUE),
    ],
)
def test_credentials_in_arguments_and_urls_leave_results(command, secret):
    assert Secrets([], [command]).for_reply(f"it is {secret}.") == "it is [secret]."


def test_settings_stay_in_results_but_not_in_logs():
    table = {
        "TZ": "Europe/London",
        "AWS_REGION": "ap-southeast-2",
        "GIT_AUTHOR_NAME": "Some Author",
        "MAX_TOKENS": "100000",
        "PROJECT_ID": "6f1c2a34-9b7d-4e55-8a10-3c2b1d0e9f87",
        "BASE_URL": "https://example.com/api/v2",
    }
    command = ["-y", "@scope/server-files@2026.8.31", "mcp-server-git==2026.10.19", f"/home/me/{OPAQUE}", "--read-only"]
    secrets, text = Secrets([table], [command]), " ".join([*table.values(), *command])
    assert secrets.for_reply(text) == secrets.for_reply(text, error=True) == text
    assert not any(value in secrets.for_log(text) for value in table.values())


def test_a_password_that_is_a_common_word_leaves_only_errors():
    secrets = Secrets([{"PGPASSWORD": "postgres"}])
    assert secrets.for_reply("owner: postgres") == "owner: postgres"
    assert secrets.for_reply("bad password postgres", error=True) == "bad password [secret]"


def test_every_text_of_a_result_is_masked_and_images_are_not():
    def result(word):
        resource = types.TextResourceContents(uri=f"note://{word}", text=word)
        image = types.ImageContent(data=OPAQUE, mime_type="image/png")
        content = [types.TextContent(text=word), types.EmbeddedResource(resource=resource), image]
        return types.CallToolResult(content=content, structured_content={word: [word, None, 1]}, _meta={"of": word})

    assert Secrets([{"KEY": OPAQUE}]).for_reply(result(OPAQUE)) == result("[secret]")


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x24F, categories=("L", "N", "P", "S")), min_size=9))
def test_a_token_is_masked_however_it_is_escaped(tail):
    secret = f"t0{tail}"
    secrets = Secrets([{"TOKEN": secret}])
    for form in (secret, json.dumps(secret)[1:-1], quote(secret, safe="")):
        assert secrets.for_reply(f"< {form} >") == secrets.for_log(f"< {form} >") == "< [secret] >"
