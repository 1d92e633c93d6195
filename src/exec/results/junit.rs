//! Reads JUnit XML, which nextest, Maven and Gradle write.

use std::collections::BTreeSet;

use roxmltree::{Document, Node};

use super::{Results, Status, Test};

/// `None` if it holds no suite. `module` tells apart the classes of one name in a build of several modules.
///
/// Gradle lists each attempt at a retried test, so where the command passed, a later pass outweighs a failure.
pub fn read(xml: &str, module: &str, command_passed: bool) -> Option<Results> {
    let document = Document::parse(xml).ok()?;
    document.descendants().find(|node| node.has_tag_name("testsuite") || node.has_tag_name("testsuites"))?;
    let mut results = Results::reported();
    let mut passed_later = BTreeSet::new();
    for node in document.descendants().filter(|node| node.has_tag_name("testcase")).rev() {
        let class = node.attribute("classname").unwrap_or_default();
        let name = node.attribute("name").unwrap_or_default();
        let status = status(node);
        if status == Status::Passed {
            passed_later.insert((class, name));
        } else if command_passed && passed_later.contains(&(class, name)) {
            continue;
        }
        let place = if module.is_empty() { class.to_owned() } else { format!("{module}/{class}") };
        if status == Status::Passed && has_exited_early(node) {
            results
                .add(Test::named(&place, name, Status::Failed).with_case(" (it ended its process before it finished)"));
        } else {
            results.add(Test::named(&place, name, status));
        }
    }
    Some(results)
}

/// nextest goes by the exit code of each test's process. Rust's harness prints a last line only if the test returned.
fn has_exited_early(test: Node) -> bool {
    let output = test.children().find(|child| child.has_tag_name("system-out")).and_then(|child| child.text());
    output.is_some_and(|output| output.trim_start().starts_with("running 1 test") && !output.contains("test result: "))
}

fn status(test: Node) -> Status {
    let has = |tag: &str| test.children().any(|child| child.has_tag_name(tag));
    if has("failure") || has("error") {
        Status::Failed
    } else if has("skipped") {
        Status::Skipped
    } else {
        Status::Passed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_status_is_read() {
        let xml = "<testsuite><testcase classname='A' name='a'><flakyFailure/></testcase>\
                   <testcase classname='A' name='b'><skipped/></testcase>\
                   <testcase classname='A' name='c'><failure/></testcase></testsuite>";
        let results = read(xml, "core", false).unwrap();
        assert_eq!((results.ran, Vec::from_iter(results.failing())), (Some(2), vec!["core/A::c"]));
        assert!(read("<project/>", "", true).is_none());
    }

    #[test]
    fn a_rust_test_whose_harness_never_finished_has_failed() {
        let has_failed = |output: &str| {
            let xml = format!("<testsuite><testcase name='a'><system-out>{output}</system-out></testcase></testsuite>");
            read(&xml, "", true).unwrap().has_failure()
        };
        assert!(has_failed("\nrunning 1 test\n"));
        assert!(!has_failed("\nrunning 1 test\ntest a ... ok\n\ntest result: ok. 1 passed"));
        assert!(!has_failed("(stdout not captured)"));
    }

    #[test]
    fn a_retry_counts_only_if_the_command_passed() {
        let xml = "<testsuite><testcase name='a'><failure/></testcase><testcase name='a'/></testsuite>";
        assert!(!read(xml, "", true).unwrap().has_failure());
        assert!(read(xml, "", false).unwrap().has_failure());
    }
}
