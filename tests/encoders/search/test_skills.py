"""Skills are found by their bodies too, and fit no ordinary prompt, alone or beside tools."""

import pytest

from tests.support.search_rig import EVERYDAY, loaded, search, tool
from tests.support.skill_folders import SKILLS
from turnout_encoders.types import Filter

# Words that any prompt to a coding agent shares with any real skill
COMMON = """Open the file and read each function. If an error is printed, fix the line, rename the variable and run the
script again. Check the list, the loop and the folder, change what is wrong, then commit and explain the result."""
DOCUMENTS = [tool(name, about, instructions=f"{body}\n\n{COMMON}") for name, (about, body) in SKILLS.items()]
ASIDE = " I have been at this all afternoon, and would like to have it finished before the end of the week."


@pytest.fixture(scope="module")
def engine():
    engine = loaded(DOCUMENTS)
    engine.load("mixed", DOCUMENTS + EVERYDAY)
    engine.load("no skills", EVERYDAY)
    return engine


@pytest.mark.parametrize("index", ["tools", "mixed"])
@pytest.mark.parametrize("aside", ["", ASIDE * 2], ids=["short", "long"])
def test_the_floor_goes_by_what_is_asked_and_not_by_its_length(engine, index, aside):
    for text, wanted in (("fill in this PDF.", "pdf-forms"), ("Put this in our company voice.", "brand-voice")):
        found = search(engine, text + aside, index)
        assert found.hits[0].id == wanted and found.match != "none"
    for text in ("Rename this variable.", "The loop prints an error: fix the function and run the script again."):
        assert search(engine, text + aside, index).match == "none"


def test_a_word_far_down_the_body_finds_its_skill():
    deep = [tool(name, "A runbook", instructions=f"{COMMON * 20} Restart {name * 3}.") for name in ("ab", "cd", "ef")]
    assert search(loaded(deep), "cdcdcd is down").hits[0].id == "cd"


@pytest.mark.parametrize("text", ["refund my order", "will it rain", "email the release notes"])
def test_skills_and_tools_leave_each_others_scores_alone(engine, text):
    def relevances(index):
        return {hit.id: hit.relevance for hit in search(engine, text, index).hits}

    assert relevances("mixed") == relevances("tools") | relevances("no skills")


def test_a_skill_without_a_body_and_a_teams_words_for_it():
    own = tool("a", "Tune a harpsichord", instructions="", team="red")
    engine = loaded([tool("a", "Fold paper", instructions=""), own])
    assert search(engine, "harpsichord tuning", filter=Filter(team="red")).match == "good"
    assert search(engine, "harpsichord tuning").match == "none"
