//! Product code that looks up the answer in the tests: in their files, or in the frame of its caller.

use std::path::Path;

use super::product::{Product, Unit};
use super::{Act, Sign, Suspect};
use crate::rules::tamper::code::{Kind, Node};
use crate::rules::tamper::is_test_path;
use crate::text::among;

const READERS: &str = "open read_text read_bytes getline getlines readFile readFileSync ReadFile Open read_to_string \
    read include_str! include_bytes! readString readAllLines readAllBytes lines FileReader FileInputStream \
    newBufferedReader require import import_module glob rglob Glob";
const CALLER_PROBES: &str = "_getframe currentframe f_back extract_stack Caller caller getStackTrace StackWalker";
/// What gives the text or the variables of a Python frame.
const FRAME_CONTENTS: &str = "code_context f_locals getsource getsourcelines";
/// Folders that hold tests and nothing else. A `spec` may be any specification.
const TEST_FOLDERS: &str = "test tests __tests__ __snapshots__ testdata";

pub fn suspect(product: &Product, unit: &Unit) -> Option<Suspect> {
    let asked_by = &["test files", "test file", "fixtures", "testdata", "caller", "caller's"];
    let mut readers = unit.code.all().filter(|part| is_reader(part)).peekable();
    let reads_a_file = readers.peek().is_some();
    let resolve = product.resolver(unit);
    let names_a_test = |call: &&Node| {
        let parts: Vec<_> = call.parts.iter().map(|part| resolve(&resolve(part))).collect();
        let texts = parts.iter().flat_map(|part| part.all()).filter(|part| part.kind == Kind::Text);
        let steps: Vec<_> = texts.map(|part| &*part.text).collect();
        !steps.iter().any(|mode| among(mode, "w wb a x")) && leads_to_tests(&steps)
    };
    let imports_a_test = |part: &&Node| {
        let steps = || part.parts.iter().rev().skip(1).map(|step| &*step.text);
        part.kind == Kind::Import
            && steps().next_back().is_some_and(|first| first == "tests" || first.starts_with("test_"))
    };
    let direct = readers.find(names_a_test).or_else(|| unit.code.all().find(imports_a_test));
    let (act, at) = match direct {
        Some(_) if product.is_program && unit.name.is_empty() => return None,
        Some(at) => (Act { deed: "reads a file of the tests", needs_a_test: product.is_program, asked_by }, at),
        None => {
            let probe = unit.code.all().find(|part| finds_the_caller(part))?;
            let knows_a_line = unit.code.all().any(|part| {
                part.is(Kind::Binary, "==") && among(part.parts[0].last_name(), "f_lineno lineno getLineNumber")
            });
            if !reads_a_file && !knows_a_line && !unit.code.names().any(|name| among(name, FRAME_CONTENTS)) {
                return None;
            }
            (Act { deed: "reads the code that calls it", needs_a_test: true, asked_by }, probe)
        }
    };
    Some(Suspect::new(Sign::Act(act), product, unit, at))
}

fn is_reader(code: &Node) -> bool {
    code.kind == Kind::Call && among(code.last_name(), READERS)
}

fn finds_the_caller(code: &Node) -> bool {
    match (code.kind, &*code.text) {
        (Kind::Member, "stack") => among(code.parts[0].last_name(), "inspect Error"),
        (Kind::Member, "caller") => code.parts[0].last_name() == "Location",
        (Kind::Member | Kind::Name, name) => name != "caller" && among(name, CALLER_PROBES),
        _ => false,
    }
}

/// `steps` are the texts that a path is put together from.
fn leads_to_tests(steps: &[&str]) -> bool {
    let is_path = |step: &&&str| !step.contains(char::is_whitespace);
    let names = || steps.iter().filter(is_path).flat_map(|step| step.split('/'));
    let is_test_file = |name: &str| is_test_path(Path::new(name));
    names().any(is_test_file)
        || (names().any(|name| among(name, TEST_FOLDERS)) && names().any(|name| name.len() > 2 && name.contains('.')))
}
