"""Sphinx's settings. The pages are read where they lie, so that their links work in the repository too."""

import re

project = "hotloop"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/site/*.rst"]
myst_heading_anchors = 4
default_role = "code"

autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}

html_theme = "furo"
html_title = "hotloop"
html_show_copyright = html_copy_source = False


def add_contents(app, name, source):
    """The README's table of the manual is the site's table of contents."""
    if name == root_doc:
        pages = re.findall(r"\]\((docs/[\w-]+)\.md\)", source[0].partition("## Manual")[2])
        pages += ["docs/site/python", "docs/site/cpp", "CHANGELOG"]
        source[0] += "\n```{toctree}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"


def setup(app):
    app.connect("source-read", add_contents)
