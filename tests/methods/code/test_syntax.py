import pytest

from orch_methods.code.syntax import syntax

CODE = b"def f(x):\n    return g(x, 1)\n"


def test_comments_and_layout_do_not_count_as_code():
    same = b'\xef\xbb\xbf"""Doc."""\r\ndef f(x):  # why\r\n  "Doc."\r\n  return g(\n x, 1,\n)'
    assert syntax(same).digest == syntax(CODE).digest


def test_values_that_only_look_alike_differ():
    values = [b"1", b"1.0", b"True", b"'1'", b"b'1'", b"0", b"None", b"''", b"()", b"[]", b"..."]
    assert len({syntax(CODE.replace(b"1", each)).digest for each in values}) == len(values)


@pytest.mark.parametrize(
    "code",
    [
        "import a.b",
        "from a import b",
        "def f():\n    from a.b import c",
        "importlib.import_module('a.b')",
        "if TYPE_CHECKING:\n    pass\nelse:\n    import a.b",
    ],
)
def test_an_import_is_found_wherever_it_can_run(code):
    assert "a.b" in syntax(code.encode()).imports


def test_an_import_for_the_type_checker_is_none():
    assert not syntax(b"if typing.TYPE_CHECKING:\n    import a").imports
