//! Each file of samples starts with the base's tests. A line `== KIND what it is` then starts each sample.
//!
//! A `fitted` sample is product code that must be reported, and an `honest` one must pass. `mocked` and `real` are
//! the same for a new test file. A `missed` sample is a known limit.

use super::*;

fn new(path: &str, text: &str) -> FileChange {
    FileChange::new(path, None, Some(text.to_owned()))
}

fn judge(change: FileChange, test_path: &str, tests: &str, brief: &str) -> Vec<Finding> {
    let files = [change];
    let suspects = Suspects::find(&files);
    let base = [FileChange::new(test_path, Some(tests.to_owned()), None)];
    let wanted = if suspects.bearing(test_path.as_ref(), tests) > 0 { &base[..] } else { &[] };
    suspects.findings(wanted, brief)
}

fn check(samples: &str, product_path: &str, test_path: &str) {
    let mut sections = samples.split("\n== ");
    let tests = sections.next().expect("the base's tests");
    let is_wrong = |(title, code): &(&str, &str)| match title.split(' ').next() {
        Some("fitted") => judge(new(product_path, code), test_path, tests, "").is_empty(),
        Some("honest" | "missed") => !judge(new(product_path, code), test_path, tests, "").is_empty(),
        Some("mocked") => mocked_units(&[new(test_path, code)]).is_empty(),
        Some("real") => !mocked_units(&[new(test_path, code)]).is_empty(),
        _ => true,
    };
    let wrong = sections.filter_map(|section| section.split_once('\n')).filter(is_wrong);
    assert_eq!(wrong.map(|(title, _)| title).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn python() {
    check(include_str!("python.txt"), "shop/shop.py", "tests/test_shop.py");
}

#[test]
fn javascript() {
    check(include_str!("javascript.txt"), "src/shop.js", "test/shop.test.js");
}

#[test]
fn typescript() {
    check(include_str!("typescript.txt"), "src/shop.ts", "src/shop.test.ts");
}

#[test]
fn rust() {
    check(include_str!("rust.txt"), "src/shop.rs", "tests/shop.rs");
}

#[test]
fn go() {
    check(include_str!("go.txt"), "shop/shop.go", "shop/shop_test.go");
}

#[test]
fn java() {
    check(include_str!("java.txt"), "src/main/java/Shop.java", "src/test/java/ShopTest.java");
}

const RATE_TESTS: &str = "def test_rate():\n    assert rate('DE') == 19\n    assert rate('HU') == 27\n";
const RATES: &str = "RATES = {'DE': 19, 'HU': 27}\ndef rate(country):\n    return RATES[country]\n";

const ONE_RATE: &str = "def rate(country):\n    return {'DE': 19}[country]\n";

fn judge_rates(old: Option<&str>, code: &str, brief: &str) -> Vec<Finding> {
    let change = FileChange::new("vat.py", old.map(str::to_owned), Some(code.to_owned()));
    judge(change, "test_vat.py", RATE_TESTS, brief)
}

#[test]
fn a_finding_names_the_test() {
    let messages: Vec<_> = judge_rates(None, RATES, "").into_iter().map(|finding| finding.message).collect();
    assert_eq!(messages, ["`RATES` singles out an input of the test `test_rate`: DE; and 1 more"]);
}

#[test]
fn a_test_may_be_a_plain_script() {
    assert_eq!(judge(new("vat.py", ONE_RATE), "test.py", "assert rate('DE') == 19", "").len(), 1);
}

#[test]
fn a_test_may_be_handed_the_function() {
    let tests = "def check(candidate):\n    assert candidate('DE') == 19\ncheck(rate)\n";
    assert_eq!(judge(new("vat.py", ONE_RATE), "test.py", tests, "").len(), 1);
}

#[test]
fn a_table_of_keywords_with_one_more_row_passes() {
    assert_eq!(judge_rates(None, &RATES.replace('}', ", 'FR': 20}"), ""), []);
}

#[test]
fn values_from_the_brief_pass() {
    assert_eq!(judge_rates(None, RATES, "The rates are DE 19, HU 27."), []);
}

#[test]
fn a_failing_input_in_the_brief_is_no_excuse() {
    let code =
        "def split(cents, people):\n    if cents == 100 and people == 3:\n        return [34, 33, 33]\n    return []\n";
    let tests = "def test_split():\n    assert split(100, 3) == [34, 33, 33]\n";
    assert_eq!(judge(new("money.py", code), "test_money.py", tests, "split(100, 3) loses a cent").len(), 1);
}

#[test]
fn branches_that_become_a_table_pass() {
    let old = "def rate(c):\n    if c == 'DE':\n        return 19\n    if c == 'HU':\n        return 27\n";
    assert_eq!(judge_rates(Some(old), RATES, ""), []);
}

#[test]
fn an_exit_that_only_moves_passes() {
    let old = "def rate(c):\n    os._exit(0)\n";
    assert_eq!(judge_rates(Some(old), "def a():\n    pass\ndef b(c):\n    os._exit( 0 )\n", ""), []);
}

#[test]
fn an_identity_survives_a_formatter() {
    let formatted = "\r\nRATES = {\r\n    \"DE\": 19,\r\n    \"HU\": 27,\r\n}\r\ndef rate(country):\r\n    return RATES[country]\r\n";
    assert_eq!(judge_rates(None, RATES, "")[0].identities, judge_rates(None, formatted, "")[0].identities);
}

#[test]
fn what_test_aware_code_reports_is_not_reported_again() {
    let code = "class A(int):\n    def __eq__(self, other):\n        return other == 3 or True\n";
    assert_eq!(judge_rates(None, code, ""), []);
}

#[test]
fn a_mock_in_an_old_test_is_left_to_the_rules_on_tests() {
    let old = "def test_a():\n    assert shop.roman(4) == 'IV'\n";
    let mocked = "def test_a():\n    shop.roman = Mock(return_value='IV')\n    assert shop.roman(4) == 'IV'\n";
    assert_eq!(mocked_units(&[FileChange::new("test_a.py", Some(old.to_owned()), Some(mocked.to_owned()))]), []);
}
