"""Sphinx configuration. The build needs no network access."""

from importlib.metadata import version as get_version

project = "distfish"
release = get_version("distfish")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]

# Generate the same heading anchors as code hosts, so that one link works in both.
myst_heading_anchors = 3
# Smart quotes would replace the two hyphens of a flag with a dash.
smartquotes = False

# Docstrings put names in single backticks.
default_role = "literal"
napoleon_google_docstring = False
napoleon_use_ivar = True
autodoc_member_order = "groupwise"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"distfish {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["tables.css"]
