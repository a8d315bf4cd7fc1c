"""The site's settings. Its source is the whole repository, so links work as on a code host."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "riskcert"
release = metadata.version(project)
copyright = "The riskcert authors"

extensions = ["myst_parser", "navigation", "formulas", "reference"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "build"]
smartquotes = False  # or --flag would get a dash
suppress_warnings = ["misc.highlighting_failure"]  # samples leave things out with "..."

myst_heading_anchors = 6
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_dmath_allow_digits = myst_dmath_allow_space = False  # "$5 or $6" is no formula

default_role = "code"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autosummary_generate = False
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"{project} {release}"
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_extra_path = ["root"]
html_show_search_summary = False  # extracts need a web server
html_copy_source = html_use_index = html_domain_indices = False
