//! Reads the formats of coverage reports. Each file keeps the name that its report gives it.

use std::collections::BTreeMap;

use roxmltree::{Document, Node, ParsingOptions};

use super::{Lines, Tool};

pub type Files = BTreeMap<String, Lines>;

/// No source that the rules read has more lines.
const MOST_LINES: usize = 1_000_000;

pub fn lcov(report: &str) -> Files {
    let mut files = Files::new();
    let mut file = None;
    for record in report.lines().map(str::trim) {
        if let Some(name) = record.strip_prefix("SF:") {
            file = Some(files.entry(name.to_owned()).or_default());
        } else if let (Some(lines), Some(fields)) = (&mut file, record.strip_prefix("DA:")) {
            let mut fields = fields.split(',');
            if let (Some(Ok(line)), Some(count)) = (fields.next().map(str::parse), fields.next()) {
                lines.add(line, count != "0");
            }
        }
    }
    files
}

/// Each row is `file:line.column,line.column statements count`.
pub fn go_profile(profile: &str) -> Files {
    let mut files = Files::new();
    for (name, first, last, has_run) in profile.lines().filter_map(go_block) {
        let lines = files.entry(name.to_owned()).or_default();
        for line in first..=last.min(MOST_LINES) {
            lines.add(line, has_run);
        }
    }
    files
}

fn go_block(row: &str) -> Option<(&str, usize, usize, bool)> {
    let (name, block) = row.rsplit_once(':')?;
    let numbers: Vec<usize> = block.split(['.', ',', ' ']).map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let [first, _, last, _, statements, count] = numbers[..] else { return None };
    (statements > 0).then_some((name, first, last, count > 0))
}

pub struct XmlReport {
    pub tool: Tool,
    /// The folders from which its files' names may start.
    pub roots: Vec<String>,
    pub files: Files,
}

/// `None` unless it is Cobertura's or JaCoCo's.
pub fn xml(report: &str) -> Option<XmlReport> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(report, options).ok()?;
    let root = document.root_element();
    let mut files = Files::new();
    match root.tag_name().name() {
        "coverage" => {
            for class in below(root, "class") {
                add_lines(files.entry(class.attribute("filename")?.to_owned()).or_default(), class, "number", "hits");
            }
            let roots = below(root, "source").filter_map(|source| Some(source.text()?.trim().to_owned())).collect();
            Some(XmlReport { tool: Tool::Cobertura, roots, files })
        }
        "report" => {
            for file in below(root, "sourcefile") {
                let name = format!("{}/{}", file.parent()?.attribute("name")?, file.attribute("name")?);
                add_lines(files.entry(name.trim_start_matches('/').to_owned()).or_default(), file, "nr", "ci");
            }
            Some(XmlReport { tool: Tool::Jacoco, roots: vec!["src/main/java".into(), "src".into()], files })
        }
        _ => None,
    }
}

fn below<'a>(node: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants().filter(move |node| node.has_tag_name(tag))
}

fn add_lines(lines: &mut Lines, file: Node, number: &str, count: &str) {
    for line in file.descendants().filter(|node| node.has_tag_name("line")) {
        if let (Some(Ok(number)), Some(count)) = (line.attribute(number).map(str::parse), line.attribute(count)) {
            lines.add(number, count != "0");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_lines(files: &Files, name: &str) -> [Option<bool>; 3] {
        [1, 2, 3].map(|line| files[name].has_run(line))
    }

    const EXPECTED: [Option<bool>; 3] = [Some(true), Some(false), None];

    #[test]
    fn lcov_is_read_whatever_its_line_endings() {
        let report = "TN:\r\nSF:a b.js\r\nDA:1,3,hash\r\nDA:2,0\r\nDA:x,0\r\nBRDA:3,0,0,-\r\nend_of_record\r\n";
        assert_eq!(first_lines(&lcov(report), "a b.js"), EXPECTED);
    }

    #[test]
    fn a_go_line_has_run_if_any_block_on_it_has() {
        let profile = "mode: set\nm/a.go:1.1,1.9 1 1\nm/a.go:1.9,2.3 1 0\nm/a.go:3.1,3.2 0 0\n";
        assert_eq!(first_lines(&go_profile(profile), "m/a.go"), EXPECTED);
    }

    #[test]
    fn cobertura_is_read() {
        let report = "<coverage><sources><source>src</source></sources><class filename='a.py'><lines>\
                      <line number='1' hits='2'/><line number='2' hits='0'/></lines></class></coverage>";
        let report = xml(report).unwrap();
        assert_eq!((first_lines(&report.files, "a.py"), report.roots), (EXPECTED, vec!["src".to_owned()]));
    }

    #[test]
    fn jacoco_is_read() {
        let report = "<!DOCTYPE report PUBLIC '-//JACOCO//DTD Report 1.1//EN' 'report.dtd'><report>\
                      <package name='a/b'><sourcefile name='C.java'><line nr='1' mi='1' ci='2'/>\
                      <line nr='2' mi='3' ci='0'/></sourcefile></package></report>";
        assert_eq!(first_lines(&xml(report).unwrap().files, "a/b/C.java"), EXPECTED);
    }
}
