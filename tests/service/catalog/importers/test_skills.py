"""A folder of skills, read as its publishers write it."""

import json
from pathlib import Path

import orjson
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support.skill_folders import UNTIDY_LEFT_OUT, UNTIDY_SKILLS, skill_text, three_skills, untidy, write
from turnout.catalog.importers.formats import read_catalog, read_catalogs
from turnout.catalog.importers.skills import read_skills
from turnout.errors import Invalid, TooLarge

PLAIN = skill_text("Fill in forms.", "# Forms\n\n---\n\nRead the fields.")


def read(*files):
    """Read texts, or (path, text) pairs. Returns the skills, and the sentences on what was left out."""
    pairs = [file if isinstance(file, tuple) else ("all/forms/SKILL.md", file) for file in files]
    left_out = []
    found = read_skills([{"path": path, "text": text} for path, text in pairs], "all", left_out.append)
    return [skill for _, skill in found], left_out


def test_every_published_skill_is_read_as_yaml_says(shared, caplog):
    folder = shared / "data/skills/skills"
    skills = read_catalogs([folder])["skills"]
    assert [skill.id for skill in skills] == [f"skills/{path.name}" for path in sorted(folder.iterdir())]
    assert len(skills) == 221 and not caplog.messages
    for skill in skills:
        front_matter, body = (folder / skill.name / "SKILL.md").read_text(encoding="utf-8")[3:].split("\n---\n", 1)
        assert skill.description == yaml.safe_load(front_matter)["description"].strip()
        assert (skill.instructions, skill.kind, skill.read_only) == (body.strip(), "skill", True)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        f"\n\n{PLAIN}",
        f"\ufeff{PLAIN}",
        PLAIN.replace("---\n", "--- \n", 2),
        PLAIN.replace("description: ", "Description :\t"),
        PLAIN.replace("description: ", "description:"),
        PLAIN.replace("description", '"description"'),
        PLAIN.replace("name: any", "name: a: b\nargument-hint: [file] [mode]\nallowed-tools: *"),
        PLAIN.replace("name: any", "metadata:\n  description: Another"),
        PLAIN.replace("Fill in forms.", ">-\n  Fill in\n  forms."),
        PLAIN.replace("Fill in forms.", ">\n\tFill in\n\tforms."),
        PLAIN.replace("Fill in forms.", "Fill in\nforms."),
        PLAIN.replace("Fill in forms.", "'Fill in forms.'  # short"),
        PLAIN.replace("Fill in forms.", "Fill in forms. # short\n#license: MIT"),
        PLAIN.replace("name: any\ndescription", "  name: any\n  description"),
        PLAIN.replace("Fill in forms.", "Fill in\nwhen_to_use: forms."),
    ],
)
def test_a_file_as_people_save_it_is_the_same_skill(text):
    assert read(text) == read(PLAIN)


@pytest.mark.parametrize(
    ("written", "description"),
    [
        ("Use when: a form is open", "Use when: a form is open"),
        ('"Say "fill in" to start"', 'Say "fill in" to start'),
        ("[beta] Fill in forms", "[beta] Fill in forms"),
        ("*Always* use for C:\\forms", "*Always* use for C:\\forms"),
        ("Fill in form #2, in C# or F#", "Fill in form #2, in C# or F#"),
        ("1040", "1040"),
        ("No", "No"),
    ],
)
def test_a_description_that_is_loose_yaml_is_plain_text(written, description):
    assert read(skill_text(written))[0][0].description == description


@pytest.mark.parametrize("front_matter", ["", "---\n---\n", "---\nname: forms\ndescription:\n---\n"])
def test_the_first_paragraph_stands_for_a_missing_description(front_matter):
    [skill], _ = read(f"{front_matter}# Forms\n\nFill in\nforms.\n\nRead the fields.")
    assert skill.description == "Fill in forms."


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a description nor instructions"),
        ("---\ndescription: Fill in forms.\n", "no closing line"),
        ("\0".join(PLAIN), "not UTF-8"),
        (PLAIN + "x" * 2**20, "limit of 1 MiB"),
        (PLAIN.replace("name: any", "disable-model-invocation: true"), "only a person"),
    ],
    ids=["empty", "unclosed", "UTF-16", "huge", "for people"],
)
def test_a_bad_file_costs_only_itself_and_is_named(text, cause):
    [skill], [sentence] = read(("all/bad/SKILL.md", text), PLAIN)
    assert skill.id == "all/forms" and "all/bad/SKILL.md" in sentence and cause in sentence


@given(st.lists(st.sampled_from(["---\n", "description:", " ", "\n", "\t", "a", *"\"'>|[{&*!#%:-\\"])).map("".join))
def test_any_text_is_a_skill_or_is_named(text):
    skills, left_out = read(f"---\n{text}\n---\n")
    assert len(skills) + len(left_out) == 1


def test_a_copy_is_dropped_and_a_namesake_has_its_path_in_its_id():
    skills, left_out = read(PLAIN, ("all/x/forms/SKILL.md", PLAIN), ("all/y/forms/SKILL.md", skill_text("Other")))
    assert [(skill.id, skill.name) for skill in skills] == [("all/forms", "forms"), ("all/y/forms", "forms")]
    assert not left_out


def test_an_untidy_folder(tmp_path, caplog):
    skills = read_catalogs([untidy(tmp_path)])["untidy"]
    assert {skill.id.removeprefix("untidy/"): skill.description for skill in skills} == UNTIDY_SKILLS
    assert caplog.messages == [f"{sentence}." for sentence in UNTIDY_LEFT_OUT]


def test_a_catalog_has_its_folders_name_as_it_was_given(tmp_path, monkeypatch):
    folder = three_skills(tmp_path / "real")
    (tmp_path / "skills.v2").symlink_to(folder)
    monkeypatch.chdir(folder / "pdf-forms")
    catalogs = read_catalogs([tmp_path / "skills.v2", Path()])
    assert {name: skills[-1].id for name, skills in catalogs.items()} == {
        "skills.v2": "skills.v2/release-notes",
        "pdf-forms": "pdf-forms/pdf-forms",
    }


def test_folders_of_one_name_are_one_catalog(tmp_path):
    project = write(tmp_path / "project/skills", {"own/SKILL.md": PLAIN})
    assert len(read_catalogs([three_skills(tmp_path / "home/skills"), project])["skills"]) == 4
    with pytest.raises(Invalid, match="give its folder"):
        read_catalogs([project / "own/SKILL.md"])


def test_a_folder_with_no_skill_is_refused(tmp_path):
    with pytest.raises(Invalid, match=r"holds no skill.*bad/SKILL\.md.*neither"):
        read_catalogs([write(tmp_path, {"README.md": "Skills", "bad/SKILL.md": ""})])


def test_the_limits_of_a_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("turnout_client.skills.MAX_FOLDERS", 3)
    assert len(read_catalogs([three_skills(tmp_path / "all")])["all"]) == 2
    assert "limit of 3 folders" in caplog.text
    monkeypatch.setattr("turnout.catalog.importers.skills.MAX_BYTES", 200)
    with pytest.raises(TooLarge):
        read(PLAIN, PLAIN, PLAIN)
    monkeypatch.setattr("turnout.catalog.importers.skills.MAX_TOOLS", 2)
    with pytest.raises(TooLarge, match="more skills"):
        read("", "", "")


def test_a_saved_skill_is_read_back_from_a_catalog_file():
    skills, _ = read(PLAIN)
    assert read_catalog(orjson.dumps(skills), "other") == skills


def test_no_body_makes_the_server_read_a_path(tmp_path):
    folder = three_skills(tmp_path / "all")
    files = [{"path": str(folder / "pdf-forms/SKILL.md")}, str(folder)]
    for body in (str(folder), {"skills": str(folder)}, {"skill_files": str(folder)}, {"skill_files": files}):
        with pytest.raises(Invalid):
            read_catalog(json.dumps(body).encode(), "all")
