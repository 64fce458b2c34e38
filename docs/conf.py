"""Sphinx settings. `make docs` builds the site into build/docs."""

import labelaudit

project = "labelaudit"
release = labelaudit.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

myst_heading_anchors = 3
smartquotes = False  # they would turn --top into a dash

# The docstrings give the types in words, and `like this` is code.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, _MetadataRequester, ClassifierMixin, RegressorMixin",
    # scikit-learn makes these for every estimator, and documents them.
    "exclude-members": ", ".join(f"set_{name}_request" for name in ("fit", "score", "predict")),
}
default_role = "literal"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"labelaudit {release}"
html_show_copyright = False
