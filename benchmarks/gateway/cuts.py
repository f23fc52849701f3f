"""How many tokens a cut result really has, for several kinds of text."""

import base64
import json
import random
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.gateway.log_server import log_text
from benchmarks.gateway.tokens import REVISION, TOKENIZER
from turnout.config.gateway import GatewayConfig
from turnout.gateway.results.tokens import head

# Both are byte-pair tokenizers of about 50,000 entries. The first was made for English and code, the second for 99
# languages. Large models' have more entries, and so need fewer tokens.
TOKENIZERS = {TOKENIZER: REVISION, "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"}


def report(data: Path) -> None:
    files = [hf_hub_download(name, "tokenizer.json", revision=revision) for name, revision in TOKENIZERS.items()]
    tokenizers = [Tokenizer.from_file(file) for file in files]
    limit = GatewayConfig().max_result_tokens
    print(f"\nText that is cut to an estimated {limit:,} tokens. Its tokens by {' and by '.join(TOKENIZERS)}:")
    for kind, text in _texts(data).items():
        shown = head(text * (1 + 300_000 // len(text)), limit)
        counts = "".join(f"{len(one.encode(shown, add_special_tokens=False)):>9,}" for one in tokenizers)
        print(f"{kind:<16}{len(shown):>9,} characters{counts}")


def _texts(data: Path) -> dict[str, str]:
    def rows(name: str) -> list[dict[str, str]]:
        return [json.loads(line) for line in (data / name).read_bytes().splitlines()]

    tools, chance = rows("livemcpbench/tools.jsonl"), random.Random(0)
    texts = {
        "English prose": " ".join(row["query"] for row in rows("metatool/test.jsonl")),
        "a log": log_text(300_000),
        "JSON": json.dumps(tools, separators=(",", ":")),
        "indented JSON": json.dumps(tools, indent=2),
        "Python": Path(random.__file__).read_text(encoding="utf-8"),
        "numbers": "\n".join(f"{row},{chance.random():.6f},{chance.randrange(10**6)}" for row in range(9000)),
        "base64": base64.b64encode(chance.randbytes(100_000)).decode(),
    }
    commands = rows("intents/test.jsonl")
    for language in ("de", "pl", "vi", "ru", "ar", "zh-CN", "ko"):
        texts[language] = "\n".join(row["query"] for row in commands if row["language"] == language)
    return texts
