"""What a newcomer relies on, besides the layers that import-linter holds."""

import ast
import re
from collections import Counter

from tests.helpers import ROOT

SOURCE = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text())
    for package in ("edge", "export", "calib", "bench")
    for path in (ROOT / package).rglob("*.py")
}
CLASSES = [
    each
    for tree in SOURCE.values()
    for each in tree.body
    if isinstance(each, ast.ClassDef) and each.name[0] != "_"
]


def test_every_module_and_public_class_has_a_docstring():
    assert [name for name, tree in SOURCE.items() if not ast.get_docstring(tree)] == []
    assert [each.name for each in CLASSES if not ast.get_docstring(each)] == []


def test_no_two_public_classes_share_a_name():
    assert [name for name, count in Counter(each.name for each in CLASSES).items() if count > 1] == []


def test_all_sql_is_in_the_survey_files_modules():
    sql = re.compile(r"\b(SELECT .* FROM|INSERT (OR \w+ )?INTO|DELETE FROM|CREATE TABLE|PRAGMA)\b")
    folders = {name.rpartition("/")[0] for name, tree in SOURCE.items() if sql.search(ast.unparse(tree))}
    assert folders == {"edge/mapping/survey_file"}
