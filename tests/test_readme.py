"""The README's walk-through, against Turnout as a wheel installs it, away from the checkout."""

import re
import shutil
import subprocess
import sys

from tests.support.machine import ROOT, program
from tests.support.server import Server

PACKAGES = ["service/turnout", "client/turnout_client", "encoders", "bandit_store", "gate"]


def test_the_walk_through_works_from_a_wheel(tmp_path):
    program("curl")
    source, site = tmp_path / "source", tmp_path / "site"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", *install], check=True)
    files = [
        path.relative_to((source / name).parent)
        for name in PACKAGES
        for path in (source / name).rglob("*")
        if path.is_file()
    ]
    assert [path for path in files if not (site / path).exists()] == []

    blocks = re.findall(r"```sh\n((?:curl|for|sql\(\)) .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(blocks) == 4
    with Server("--demo", command=[site / "bin" / "turnout"], cwd=tmp_path, env={"PYTHONPATH": str(site)}) as server:
        for block in blocks:
            script = block.replace(":8700", f":{server.port}")
            printed = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
            for comment in re.findall(r"^# (.*)", block, re.MULTILINE):
                for promised in comment.split(" ... "):
                    assert promised in printed
        assert "<html" in server.http.get("/").text


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"
