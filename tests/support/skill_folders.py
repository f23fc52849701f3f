"""Folders of skills, as tests write them."""

SKILLS = {  # each one's description and body
    "pdf-forms": ("Fill in and flatten PDF forms.", "# Forms\n\nRead the fields first. See references/fields.md."),
    "release-notes": ("Write release notes from the merged changes.", "# Notes\n\nGroup the changes by audience."),
    "brand-voice": ("Write in the company's tone.", "# Voice\n\nOur mascot is Quillby the axolotl. Avoid jargon."),
}


def skill_text(description, body="Do it well."):
    return f"---\nname: any\ndescription: {description}\n---\n\n{body}\n"


def write(folder, files):
    """Write text or bytes under each relative path, and return the folder."""
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def three_skills(folder):
    return write(folder, {f"{name}/SKILL.md": skill_text(*parts) for name, parts in SKILLS.items()})


def untidy(parent):
    """Write a folder `untidy` with all that a search for skills must get past, and things beside it to stay out of."""
    write(parent, {"beside/SKILL.md": skill_text("Beside"), "shared/tool/SKILL.md": skill_text("Linked")})
    write(parent, {"private/SKILL.md": skill_text("Private")})
    files = {
        "skill.md": "",
        "a/SKILL.md": "\ufeff" + skill_text("First"),
        "wide\u3000space/SKILL.md": "<!-- Generated:\ndon't edit. -->\n" + skill_text("After a comment"),
        "a/part/Skill.MD": skill_text("Nested"),
        "a/.drafts/b/SKILL.md": skill_text("Hidden"),
        "team/deep/a/skill.md": skill_text("Namesake"),
        ".claude/skills/project/SKILL.md": skill_text("A project's"),
        ".trash/old/SKILL.md": skill_text("Hidden"),
        "node_modules/package/SKILL.md": skill_text("Installed"),
        "latin/SKILL.md": skill_text("Café").encode("latin-1"),
        "huge/SKILL.md": skill_text("Huge", "x" * 2**20),
        "stolen/notes.md": "",
        "odd/SKILL.md/file": "",
    }
    folder = write(parent / "untidy", files)
    links = {"0-alias": "a", "linked": "../shared/tool", "team/up": "../..", "team/deep/back": "..", "self": "self"}
    links |= {"a/out": "../../private", "stolen/SKILL.md": "../../private/SKILL.md"}
    for link, target in links.items():
        (folder / link).symlink_to(target)
    return folder


UNTIDY_SKILLS = {
    "a": "First",
    "linked": "Linked",
    "part": "Nested",
    "project": "A project's",
    "team/deep/a": "Namesake",
    "wide\u3000space": "After a comment",
}
UNTIDY_LEFT_OUT = [
    "'untidy/skill.md' is left out: it has neither a description nor instructions",
    "'untidy/self' is left out: it is a link that leads nowhere",
    "'untidy/huge/SKILL.md' is left out: it is over the limit of 1 MiB",
    "'untidy/latin/SKILL.md' is left out: it is not UTF-8: save it in that encoding",
    "'untidy/odd/SKILL.md' is left out: there is no such file",
    "'untidy/stolen/SKILL.md' is left out: it is hidden, or leads outside the skill's folder",
]
