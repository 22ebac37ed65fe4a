"""Settings of the site that `make docs` builds."""

import re

from sphinx.application import Sphinx

import ketformer
from ketformer.estimators.registry import CLASSES

project, release = "ketformer", ketformer.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "ketformer", False
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3

default_role = "literal"
autodoc_default_options = {"members": True, "exclude-members": "set_fit_request, set_score_request, recipe_class"}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]  # the usual style drops the underscore of classes_

_CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|([|*]|(?<=\w)_(?![\w:]))")
_EXAMPLE = """data = kf.load_dataset({data})
model = kf.{estimator}(random_state=0).fit(data.x_train, data.y_train)
print(model.score(data.x_test, data.y_test))"""


def _escape_markup(_app: Sphinx, _what: str, _name: str, _object: object, _options: object, lines: list[str]) -> None:
    """Docstrings are plain text with `code`. reStructuredText would read |0>, *batch and classes_ as its own."""
    lines[:] = [_CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", line) for line in lines]


def _add_example(_app: Sphinx, _what: str, name: str, _object: object, _options: object, lines: list[str]) -> None:
    """All classifiers are used alike, and so are all regressors."""
    if (estimator := name.removeprefix("ketformer.")) in CLASSES:
        data = '"diabetes"' if CLASSES[estimator][1] == "regression" else '"digits", classes=[0, 1]'
        lines += ["", ".. code-block:: python", ""]
        lines += [f"   {line}" for line in _EXAMPLE.format(estimator=estimator, data=data).splitlines()]


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _add_example, priority=900)
    app.connect("autodoc-process-docstring", _escape_markup, priority=100)
