import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout_encoders.languages.detection import foreign_share

ENGLISH = [
    "",
    "12:30 👍",
    "refund order 1182",
    "kubectl",
    "sakenowa",
    "grafana loki logs",
    "LIST ALL PODS",
    "plese refnud the custmer",
    "getHTTPStatus_v2 /var/log/nginx.log --dry-run",
    "Book a café near São Paulo's Praça da Sé",
    "Las Casas de San Pedro Apartments.",
    "refund " * 1000,
    "Play Despacito by Luis Fonsi",
    "Email Иван the résumé",
    "Translate '¿dónde está la biblioteca?' into English",
    'Find the customer named "株式会社山田商店"',
    "What does `удалить_заказ` do?",
    "solve for θ where the area is π",
    "compute αβγ for the sample",
    "ok ¯\\_(ツ)_/¯ do it",
    "Show the pods that keep restarting, and their logs. " * 40,
]
FOREIGN = [
    "Покажи споры по картам",
    "列出银行卡争议",
    "天气",
    "카드 분쟁 목록",
    "カードの異議申し立て一覧",
    "اعرض نزاعات البطاقات",
    "कार्ड विवाद दिखाओ",
    "แสดงข้อพิพาทบัตร",
    "εμφάνισε τις αμφισβητήσεις",
    "Wie wird das Wetter morgen?",
    "WIE WIRD DAS WETTER MORGEN",
    "rembourse la commande du client",
    "muestra los pedidos de ayer",
    "tampilkan semua pesanan saya",
    "nionyeshe hali ya hewa kesho",
    "hoa\u0300n tie\u0302\u0300n cho đo\u031bn ha\u0300ng",  # decomposed, as macOS writes it
    "«Покажи заказы»",
    "Erstelle ein neues Issue im Repository `turnout-core` für den Bug",
    "вызови get_invoice_pdf для INV-2291",
]
MIXED = [
    "please 退款 for order 1182",
    "перезапусти the nginx deployment in the staging namespace",
    "Почему это опять падает? " + "Error: the connection to the upstream server was refused. " * 3,
    "Error: the connection was refused. " * 30 + "Kannst du mir bitte sagen, warum das schon wieder nicht geht?",
]


@pytest.mark.parametrize("text", ENGLISH, ids=range(len(ENGLISH)))
def test_english_stays_english_whatever_it_names_or_quotes(text):
    assert foreign_share(text) == 0


@pytest.mark.parametrize("text", FOREIGN, ids=range(len(FOREIGN)))
def test_other_languages_are_told_in_any_script(text):
    assert foreign_share(text) > 0.7


@pytest.mark.parametrize("text", MIXED, ids=range(len(MIXED)))
def test_mixed_text_is_partly_foreign(text):
    assert 0.1 < foreign_share(text) < 0.9


@given(st.text(st.characters(), max_size=30) | st.text("aé'-\"`я天 .\ud800", max_size=30))
def test_any_text_has_a_share(text):
    assert 0 <= foreign_share(text) <= 1


def test_it_tells_real_requests_apart(shared):
    def rows(name):
        return list(map(json.loads, (shared / "data" / name).read_text(encoding="utf-8").splitlines()))

    others = [row["query"] for row in rows("intents/dev.jsonl") if row["language"] != "en"]
    assert sum(foreign_share(text) > 0 for text in others) > 0.95 * len(others)
    english = [row["query"] for row in rows("sealtools/train.jsonl") + rows("metatool/train.jsonl")[::20]]
    assert not list(filter(foreign_share, english))
