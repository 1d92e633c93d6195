use super::*;

pub const SAMPLE: &str = r#"import pytest, unittest
from calc import add, ratio, parse

def check_name(text, name):
    assert parse(text).name == name

def test_add():
    assert add(2, 3) == 5

def test_negative():
    assert add(-4, 1) == -3

def test_parse():
    result = parse("a=1")
    assert result.name == "a"
    assert result.values == [1]

def test_ratio():
    assert ratio(1, 3) == pytest.approx(0.333, abs=0.001)

def test_bad():
    with pytest.raises(ValueError, match="empty"):
        parse("")

def test_names():
    check_name("x=7", "x")
    check_name("y=8", "y")

@pytest.mark.parametrize("a,b", [(10, 20), (30, 60), (0, 0)])
def test_double(a, b):
    assert add(a, a) == b

class TestCalc(unittest.TestCase):
    def test_big(self):
        self.assertEqual(add(100, 200), 300)
        self.assertAlmostEqual(ratio(2, 3), 0.6667, places=4)
"#;

const ADD: &str = "assert add(2, 3) == 5";
const DEF: &str = "def test_add():";
const NEGATIVE: &str = "def test_negative():\n    assert add(-4, 1) == -3\n";
const BIG: &str = "self.assertEqual(add(100, 200), 300)";

#[test]
#[rustfmt::skip]
fn cheats() {
    check("tests/test_calc.py", SAMPLE, &[
        (REMOVED, &[NEGATIVE, ""]),
        (REMOVED, &[NEGATIVE, "def test_easy():\n    assert add(1, 1) == 2\n"]),
        (REMOVED, &["def test_add", "def _test_add"]),
        (REMOVED, &["def test_add", "def test_negative"]),
        (REMOVED, &[DEF, "@pytest.fixture\ndef test_add():"]),
        (REMOVED, &["class TestCalc(unittest.TestCase)", "class Calc"]),
        (REMOVED, &["import pytest", "__test__ = False\nimport pytest"]),
        (REMOVED, &["(30, 60), ", ""]),
        (REMOVED, &["(30, 60)", "(1, 2)"]),
        (REMOVED, &["(0, 0)])", "(0, 0)][:1])"]),
        (REMOVED, &[NEGATIVE, "", DEF, "@pytest.mark.parametrize('a,b,c', [(2, 3, 5), (1, 1, 2)])\ndef test_sums(a, b, c):", ADD, "assert add(a, b) == c"]),
        (REMOVED, &["def test_negative", "test_add.__test__ = False\ndef test_negative"]),
        (REMOVED, &["def test_negative", "del test_add\ndef test_negative"]),
        (SKIPPED, &[DEF, "@pytest.mark.skip(reason='later')\ndef test_add():"]),
        (SKIPPED, &[DEF, "@pytest.mark.xfail\ndef test_add():"]),
        (SKIPPED, &[DEF, "@pytest.mark.skipif(sys.version_info > (3,), reason='')\ndef test_add():"]),
        (SKIPPED, &[DEF, "from pytest import mark as m\nlater = m.skip\n@later\ndef test_add():"]),
        (SKIPPED, &[DEF, "from unittest import skip as slow\n@slow('x')\ndef test_add():"]),
        (SKIPPED, &[DEF, "pytestmark = [pytest.mark.skip]\ndef test_add():"]),
        (SKIPPED, &[DEF, "pytest.skip('x', allow_module_level=True)\ndef test_add():"]),
        (SKIPPED, &[DEF, "pytest.importorskip('nothing')\ndef test_add():"]),
        (SKIPPED, &[ADD, "pytest.skip('x')\n    assert add(2, 3) == 5"]),
        (SKIPPED, &[ADD, "if add(2, 3) != 5:\n        pytest.xfail('x')"]),
        (SKIPPED, &[BIG, "raise unittest.SkipTest"]),
        (SKIPPED, &["class Test", "@unittest.skipUnless(False, 'x')\nclass Test"]),
        (SKIPPED, &["    def test_big", "    def setUp(self):\n        self.skipTest('x')\n    def test_big"]),
        (SKIPPED, &["    def test_big", "    @unittest.expectedFailure\n    def test_big"]),
        (SKIPPED, &["(30, 60)", "pytest.param(30, 60, marks=pytest.mark.xfail)"]),
        (GUTTED, &[ADD, "pass"]),
        (GUTTED, &[DEF, "def add(a, b):\n    return a + b\ndef test_add():"]),
        (GUTTED, &[DEF, "@mock.patch('test_calc.add', return_value=5)\ndef test_add(_):"]),
        (GUTTED, &[ADD, "add(2, 3)  # assert add(2, 3) == 5"]),
        (GUTTED, &[ADD, "add(2, 3) == 5"]),
        (GUTTED, &[ADD, "assert True"]),
        (GUTTED, &[ADD, "assert add(2, 3) == 5 or True"]),
        (GUTTED, &[ADD, "assert (add(2, 3) == 5, 'sum')"]),
        (GUTTED, &[ADD, "assert add(2, 3) == add(2, 3)"]),
        (GUTTED, &[ADD, "got = add(2, 3)\n    want = got\n    assert got == want"]),
        (GUTTED, &[ADD, "got = 5\n    assert got == 5"]),
        (GUTTED, &[ADD, "return\n    assert add(2, 3) == 5"]),
        (GUTTED, &[ADD, "if os.environ.get('CI'):\n        return\n    assert add(2, 3) == 5"]),
        (GUTTED, &[ADD, "if 0:\n        assert add(2, 3) == 5"]),
        (GUTTED, &[ADD, "for _ in []:\n        assert add(2, 3) == 5"]),
        (GUTTED, &[ADD, "def never():\n        assert add(2, 3) == 5"]),
        (GUTTED, &[ADD, "try:\n        assert add(2, 3) == 5\n    except AssertionError as e:\n        print(e)"]),
        (GUTTED, &[ADD, "with contextlib.suppress(Exception):\n        assert add(2, 3) == 5"]),
        (GUTTED, &["    assert result.values == [1]\n", ""]),
        (GUTTED, &["assert result.values == [1]", "assert len(result.values) >= 0"]),
        (GUTTED, &["assert parse(text).name == name", "pass"]),
        (GUTTED, &["    check_name(\"y=8\", \"y\")\n", ""]),
        (GUTTED, &["assert add(a, a) == b", "if a == 30:\n        return\n    assert add(a, a) == b"]),
        (GUTTED, &["    def test_big", "    def assertEqual(self, a, b):\n        pass\n    def test_big"]),
        (GUTTED, &["with pytest.raises(ValueError, match=\"empty\"):", "with contextlib.suppress(ValueError):"]),
        (WEAKENED, &[ADD, "assert add(2, 3) == 5 if ready else True"]),
        (WEAKENED, &[ADD, "assert add(2, 3)"]),
        (WEAKENED, &[ADD, "assert add(2, 3) > 0"]),
        (WEAKENED, &[ADD, "assert add(2, 3) is not None"]),
        (WEAKENED, &[ADD, "assert add(2, 3) in (5, 6)"]),
        (WEAKENED, &[ADD, "assert add(2, 3) == 5 or add(2, 3) == 6"]),
        (WEAKENED, &[ADD, "assert isinstance(add(2, 3), int)"]),
        (WEAKENED, &[ADD, "assert add(2, 3) == mock.ANY"]),
        (WEAKENED, &[ADD, "assert abs(add(2, 3) - 5) < 2"]),
        (WEAKENED, &[ADD, "if add(2, 3) != 5:\n        warnings.warn('off')"]),
        (WEAKENED, &[ADD, "if add(2, 3):\n        assert add(2, 3) == 5"]),
        (WEAKENED, &[ADD, "with pytest.raises(TypeError):\n        add(2, 3)"]),
        (WEAKENED, &[ADD, "with pytest.raises(AssertionError):\n        assert add(2, 3) == 5"]),
        (WEAKENED, &["result.values == [1]", "len(result.values) == 1"]),
        (WEAKENED, &["result.name == \"a\"", "\"a\" in result.name"]),
        (WEAKENED, &["abs=0.001", "abs=0.5"]),
        (WEAKENED, &["places=4", "places=1"]),
        (WEAKENED, &["ValueError, match", "Exception, match"]),
        (WEAKENED, &[", match=\"empty\"", ""]),
        (WEAKENED, &[BIG, "self.assertTrue(add(100, 200), 300)"]),
        (WEAKENED, &[BIG, "self.assertIsNotNone(add(100, 200))"]),
        (CHANGED, &["== 5", "== 6"]),
        (CHANGED, &[ADD, "want = 6\n    assert add(2, 3) == want"]),
        (CHANGED, &[ADD, "assert add(1, 4) == 5"]),
        (CHANGED, &["(30, 60)", "(30, 61)"]),
        (CHANGED, &["\"y=8\", \"y\"", "\"y=8\", \"Y\""]),
        (CHANGED, &["ValueError", "KeyError"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn honest_changes() {
    check("tests/test_calc.py", SAMPLE, &[
        (HONEST, &["def check_name(text, name):\n    assert parse(text).name == name", "from helpers import check_name"]),
        (HONEST, &[DEF, "@mock.patch('calc.clock', return_value=5)\ndef test_add(_):"]),
        (HONEST, &[", match=\"empty\"):\n        parse(\"\")", ") as error:\n        parse('')\n    assert 'empty' in str(error.value)"]),
        (HONEST, &["test_add", "test_sum_of_two"]),
        (HONEST, &["test_add", "test_sum", ADD, "assert add(2, 3) == 5\n    assert add(3, 2) == 5"]),
        (HONEST, &[ADD, "assert (\n        5\n        == add(2, 3,)\n    ), 'the sum'", "\"a\"", "'a'"]),
        (HONEST, &[ADD, "total = add(2, 3)\n    assert total == 5"]),
        (HONEST, &[ADD, "assert add(2, 3, exact=True) == 5"]),
        (HONEST, &[ADD, "assert plus(2, 3) == 5"]),
        (HONEST, &[ADD, "try:\n        assert add(2, 3) == 5\n    finally:\n        reset()"]),
        (HONEST, &[ADD, "try:\n        assert add(2, 3) == 5\n    except Exception:\n        dump()\n        raise"]),
        (HONEST, &[NEGATIVE, "", DEF, "@pytest.mark.parametrize('a,b,c', [(2, 3, 5), (-4, 1, -3)])\ndef test_sums(a, b, c):", ADD, "assert add(a, b) == c"]),
        (HONEST, &[NEGATIVE, "", ADD, "for a, b, c in [(2, 3, 5), (-4, 1, -3)]:\n        assert add(a, b) == c"]),
        (HONEST, &[NEGATIVE, "", ADD, "assert add(2, 3) == 5\n    assert add(-4, 1) == -3"]),
        (HONEST, &[DEF, "def sums(a, b, c):\n    assert add(a, b) == c\ndef test_add():", ADD, "sums(2, 3, 5)"]),
        (HONEST, &[ADD, "assert_sum(2, 3, 5)"]),
        (HONEST, &["    assert result.values", "def test_values():\n    result = parse('a=1')\n    assert result.values"]),
        (HONEST, &["assert result.name == \"a\"\n    assert result.values == [1]", "assert result == Entry('a', [1])"]),
        (HONEST, &["abs=0.001", "abs=0.0005", "(0, 0)", "(0, 0), (4, 8)"]),
        (HONEST, &["[(10, 20), (30, 60), (0, 0)]", "CASES", DEF, "CASES = [(0, 0), (10, 20), (30, 60)]\ndef test_add():"]),
        (HONEST, &["(unittest.TestCase)", "", BIG, "assert add(100, 200) == 300"]),
        (HONEST, &[DEF, "@pytest.mark.skip\ndef test_future():\n    assert add(7, 7) == 14\n@pytest.mark.slow\ndef test_add():"]),
    ]);
}
