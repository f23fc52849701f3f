import pytest

from turnout_client.disclosure.conversation import Turn
from turnout_client.disclosure.definitions import Definition
from turnout_client.disclosure.mentions import mentioned

NAMES = ["create_collection", "listSiteDeploys", "get-price", "search", "github_get_issue", "github_add_label"]


def catalog(*names, **descriptions):
    return {name: Definition(name, descriptions.get(name, ""), {}) for name in (*names, *descriptions)}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Call create_collection.", ["create_collection"]),
        ('{"hint":"Not found.\\ncreate_collection makes one"}', ["create_collection"]),
        ("Try client.create_collection() or get-price/listSiteDeploys", NAMES[:3]),
        ("请先调用get-price工具", ["get-price"]),
        ("No such thing: create the collection first", ["create_collection"]),
        ("You may list your site's deploys, or list site deploys.", ["listSiteDeploys"]),
        ("Use `search` for that", ["search"]),
        ("See the search tool", ["search"]),
        ("See add_label", ["github_add_label"]),  # its server doesn't know the prefix
        ("The search found nothing", []),
        ('{"action": "create", "collection": "a"}', []),
        ("recreate_collection_index failed", []),
        ("a" * 3_000_000 + " then create_collection", ["create_collection"]),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_result_names_a_tool(result, expected):
    found = mentioned([Turn("tool", result, ["github_get_issue"])], [], catalog(*NAMES), seen=())
    assert sorted(found) == sorted(expected)


def test_descriptions_are_followed_from_tool_to_tool_and_into_parameters():
    tools = catalog("far_off", list_rooms="Of a building from find_building.", find_building="See list_rooms.")
    tools["book_room"] = Definition("book_room", "", {"properties": {"id": {"description": "From list_rooms"}}})
    assert mentioned([], ["book_room"], tools, seen={"book_room"}) == ["list_rooms", "find_building"]


def test_a_list_of_every_tool_reveals_only_some_at_a_time():
    names = [f"tool_{number}" for number in range(300)]
    listed = [Turn("tool", ", ".join(names), ["help"])]
    assert mentioned(listed, [], catalog(*names), seen=()) == names[:20]
    assert mentioned(listed, [], catalog(*names), seen=names[:20]) == names[20:40]


def test_plain_words_name_a_tool_only_after_a_descriptions_first_sentence():
    tools = catalog("create_collection", "add_point", add_points_in_bulk="Add points. Create the collection first.")
    assert mentioned([], ["add_points_in_bulk"], tools, seen=()) == ["create_collection"]
