//! Reads what stands on a test or around it: decorators, attributes, annotations and build tags.

use super::claim::{Claim, Relation, empty, measured, plain};
use super::code::{Code, Kind, Node, id_of, leaf, node};
use super::constant::{is_length, truth};
use super::model::{Body, Check, Location, Row, Skip};
use super::names::Names;
use super::platform;

const TEST_MARKS: &[&str] =
    &["test", "rstest", "test_case", "quickcheck", "proptest", "TestFactory", "TestTemplate", "Theory", "Property"];

/// Bounds a table that spreads one long list many times.
const MOST_ROWS: usize = 20_000;

/// Calls that hand on a table whole.
const KEEP_ALL_ROWS: &[&str] = &[
    "of",
    "asList",
    "enumerate",
    "entries",
    "iter",
    "into_iter",
    "items",
    "copied",
    "cloned",
    "list",
    "tuple",
    "sorted",
    "stream",
];

/// Rust's settings that are on in `cargo test`, and those that only a special tool turns on.
const ALWAYS_ON: &[&str] = &["test", "debug_assertions"];
const ALWAYS_OFF: &[&str] = &["miri", "loom", "tarpaulin", "coverage", "fuzzing"];

/// Build tags that some ordinary machine meets.
const PLATFORMS: &[&str] = &[
    "linux", "darwin", "windows", "unix", "freebsd", "plan9", "js", "wasm", "amd64", "arm64", "386", "arm", "cgo",
    "race",
];

pub fn is_test_mark(mark: &Code) -> bool {
    let name = mark.last_name();
    let is_own_kind = (name.ends_with("Test") || name.ends_with("_test"))
        && !name.starts_with("Before")
        && !name.starts_with("After");
    is_own_kind || TEST_MARKS.contains(&name)
}

/// The skips for "is skipped when `condition` is `when`": one for each alternative, so that a new one shows.
pub fn skips_when(condition: &Code, when: bool, place: Location) -> Vec<Skip> {
    let alternatives = match (condition.kind, &*condition.text, condition.last_name()) {
        _ if truth(condition) == Some(!when) => return Vec::new(),
        _ if truth(condition).is_some() => return vec![certain(place)],
        (Kind::Name, name, _) if if when { ALWAYS_OFF } else { ALWAYS_ON }.contains(&name) => return Vec::new(),
        (Kind::Call, _, "not") if condition.parts.len() == 2 => return skips_when(&condition.parts[1], !when, place),
        (Kind::Not, ..) => return skips_when(&condition.parts[0], !when, place),
        (Kind::Binary, operator, _) if operator == if when { "||" } else { "&&" } => &condition.parts[..],
        (Kind::Call, _, name) if name == "cfg" || name == if when { "any" } else { "all" } => condition.arguments(),
        (Kind::Binary, operator @ ("!=" | "!=="), _) => {
            return skips_when(
                &node(Kind::Binary, operator.replacen('!', "=", 1), condition.parts.clone(), place.lines),
                !when,
                place,
            );
        }
        _ => {
            let applies_here = platform::holds_here(condition).map(|holds| holds == when);
            return vec![Skip { when, applies_here, ..sometimes(condition.id, place) }];
        }
    };
    alternatives.iter().flat_map(|alternative| skips_when(alternative, when, place)).collect()
}

/// Likewise for the predicate of a Rust attribute, in which a bare name such as `unix` is the compiler's.
fn skips_when_cfg(predicate: &Code, when: bool, place: Location) -> Vec<Skip> {
    let applies_here = platform::cfg_holds_here(predicate).map(|holds| holds == when);
    skips_when(predicate, when, place).into_iter().map(|skip| Skip { applies_here, ..skip }).collect()
}

pub fn certain(place: Location) -> Skip {
    Skip { is_certain: true, ..sometimes(0, place) }
}

pub fn sometimes(condition: u64, place: Location) -> Skip {
    Skip { condition, when: true, is_certain: false, applies_here: None, place }
}

/// Adds what one mark says to `body`.
pub fn apply(written: &Code, file: usize, names: &Names, body: &mut Body) {
    let place = Location { file, lines: written.lines };
    let mark = names.resolve(written);
    if mark.kind == Kind::List {
        return mark.parts.iter().for_each(|one| {
            apply(&node(one.kind, &one.text, one.parts.clone(), place.lines), file, &Names::default(), body)
        });
    }
    body.skips.extend(skips(&mark, place));
    let expected = mark.option(&["expected", "expectedExceptions"]);
    let claim = match (mark.last_name(), expected) {
        ("should_panic", _) | ("Test", Some(_)) => {
            Some(Claim::new(Relation::Throws, &empty(), expected.map_or(&[], std::slice::from_ref)))
        }
        ("Output", _) => {
            Some(Claim::new(Relation::Equal, &mark.parts.first().cloned().unwrap_or_else(empty), mark.arguments()))
        }
        _ => None,
    };
    if let Some(claim) = claim {
        body.checks.push(Check::new(claim, mark.id, place));
    }
    let provider = |name: &Code| provided_rows(names.function(&name.text, place.lines.0)?);
    let value = || {
        written.option(&[
            "argvalues",
            "params",
            "value",
            "ints",
            "longs",
            "doubles",
            "strings",
            "chars",
            "booleans",
            "names",
        ])
    };
    let rows = match mark.last_name() {
        "parametrize" => {
            value().or(written.arguments().get(1)).and_then(|table| rows_of(table, &|name| names.values.get(name)))
        }
        "expand" | "fixture" | "ValueSource" | "CsvSource" | "EnumSource" => {
            value().or(written.arguments().first()).and_then(|table| rows_of(table, &|name| names.values.get(name)))
        }
        "MethodSource" => mark.arguments().first().and_then(provider),
        "Test" => mark.option(&["dataProvider"]).and_then(provider),
        "case" | "test_case" => Some(vec![node(Kind::List, "", mark.arguments().to_vec(), place.lines)]),
        "data" => Some(written.arguments().to_vec()),
        _ => mark.option(&["textBlock"]).map(text_rows),
    };
    let rows = rows.or_else(|| mark.option(&["textBlock"]).map(text_rows)).into_iter().flatten();
    let is_csv = mark.last_name() == "CsvSource";
    body.rows.extend(
        rows.map(|row| if is_csv && row.kind == Kind::Text { cells(&row.text, &row) } else { row })
            .map(|code| Row { place: Location { file, lines: code.lines }, code }),
    );
}

fn skips(mark: &Code, place: Location) -> Vec<Skip> {
    let condition = mark
        .option(&["condition"])
        .or(mark.arguments().first().filter(|first| !matches!(first.kind, Kind::Pair | Kind::Text)));

    match (plain(mark.last_name()).as_str(), condition) {
        ("skipif" | "xfail", Some(condition)) => skips_when(condition, true, place),
        ("skipunless", Some(condition)) => skips_when(condition, false, place),
        ("cfg", Some(condition)) => skips_when_cfg(condition, false, place),
        ("cfg", None) => mark.arguments().iter().flat_map(|setting| system_skips(setting, false, place)).collect(),
        ("cfgattr", Some(condition)) if mark.arguments()[1..].iter().any(|added| added.last_name() == "ignore") => {
            skips_when_cfg(condition, true, place)
        }
        ("cfgattr", None) if mark.arguments().iter().skip(1).any(|added| added.last_name() == "ignore") => {
            system_skips(&mark.arguments()[0], true, place)
        }
        (name @ ("disabledonos" | "enabledonos"), _) => {
            let applies_here = platform::is_named_by(mark).map(|is_named| is_named == (name == "disabledonos"));
            vec![Skip { applies_here, ..sometimes(mark.id, place) }]
        }
        ("skip" | "xfail" | "ignore" | "disabled" | "expectedfailure", _) => vec![certain(place)],
        ("test", _) => mark.option(&["enabled"]).map(|enabled| skips_when(enabled, false, place)).unwrap_or_default(),
        (name, _) if ["skip", "disabled", "enabled"].iter().any(|start| name.starts_with(start)) => {
            vec![sometimes(mark.id, place)]
        }
        _ => Vec::new(),
    }
}

/// For a predicate of the form `key = "value"`, of which only those on the system are understood.
fn system_skips(setting: &Code, when: bool, place: Location) -> Vec<Skip> {
    if platform::cfg_holds_here(setting).is_some() { skips_when_cfg(setting, when, place) } else { Vec::new() }
}

/// What `...cases` or `*cases` spreads into a table.
pub fn spread(row: &Code) -> Option<&Code> {
    row.parts.first().filter(|_| row.kind == Kind::Other && matches!(&*row.text, "spread_element" | "list_splat"))
}

/// The rows of a table that is written out, here or behind a name.
pub fn rows_of<'a>(table: &'a Code, value_of: &impl Fn(&str) -> Option<&'a Code>) -> Option<Vec<Code>> {
    let mut table = table;
    for _ in 0..8 {
        table = match (table.kind, table.last_name()) {
            (Kind::List, _) => {
                let rows = |row: &'a Code| {
                    let inner = spread(row).map(|inner| value_of(&inner.text).unwrap_or(inner));
                    inner.filter(|inner| inner.kind == Kind::List).map_or(std::slice::from_ref(row), |list| &list.parts)
                };
                return Some(
                    table.parts.iter().flat_map(rows).take(MOST_ROWS.max(table.parts.len())).cloned().collect(),
                );
            }
            // `i < len(cases)`
            (Kind::Binary, _) if table.text == "<" && is_length(&table.parts[1]) => measured(&table.parts[1]),
            (Kind::Name | Kind::Member, name) => value_of(name)?,
            (Kind::Call, "of" | "asList") if table.arguments().len() != 1 => return Some(table.arguments().to_vec()),
            (Kind::Call, name) if KEEP_ALL_ROWS.contains(&name) => {
                table.arguments().first().or(table.parts[0].parts.first())?
            }
            _ => return None,
        };
    }
    None
}

/// The table that a function returns.
pub fn provided_rows(function: &Node) -> Option<Vec<Code>> {
    let last = function.parts[2].statements().last()?;
    rows_of(if last.kind == Kind::Return { last.parts.first()? } else { last }, &|_| None)
}

/// A table that is written as lines of text.
pub fn text_rows(table: &Code) -> Vec<Code> {
    table.text.lines().filter(|line| !line.trim().is_empty()).map(|line| cells(line, table)).collect()
}

fn cells(line: &str, origin: &Code) -> Code {
    let cells =
        line.split([',', '|']).map(|cell| leaf(Kind::Text, cell.trim().trim_matches(['$', '{', '}', '\'', '"'])));
    node(Kind::List, "", cells.collect(), origin.lines)
}

/// What a Go file's `//go:build` line demands.
pub fn build_tags(source: &str, file: usize) -> Vec<Skip> {
    let head = || (1..).zip(source.lines()).take_while(|(_, line)| !line.starts_with("package "));
    let modern = head().find_map(|(number, line)| Some((number, line.strip_prefix("//go:build ")?.replace("&&", ","))));
    let lines: Vec<_> = match modern {
        Some(line) => vec![line],
        None => {
            head().filter_map(|(number, line)| Some((number, line.strip_prefix("// +build ")?.to_owned()))).collect()
        }
    };
    let demands = lines.iter().flat_map(|(number, line)| line.split(',').map(|tag| (*number, tag.trim())));
    let skips = demands.filter(|(_, tag)| !is_met_by_default(tag)).map(|(number, tag)| {
        let is_never_met =
            tag.chars().all(|letter| letter.is_alphanumeric() || letter == '_') && !PLATFORMS.contains(&tag);
        let condition = id_of(tag.trim_start_matches('!'));
        Skip {
            condition,
            when: tag.starts_with('!'),
            is_certain: is_never_met,
            applies_here: platform::tag_holds_here(tag).map(|holds| !holds),
            place: Location { file, lines: (number, number) },
        }
    });
    skips.collect()
}

/// `!custom`, or a release of Go that exists.
fn is_met_by_default(tag: &str) -> bool {
    let is_custom =
        |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') && !PLATFORMS.contains(&name);
    tag.strip_prefix('!').is_some_and(is_custom)
        || tag.strip_prefix("go1.").and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor <= 25)
}

/// Go builds `a_windows_test.go` on that system only.
pub fn platform_suffix(file_name: &str, file: usize) -> Option<Skip> {
    let (_, system) = file_name.strip_suffix("_test.go")?.rsplit_once('_')?;
    let applies_here = platform::tag_holds_here(system).map(|holds| !holds);
    let place = Location { file, lines: (1, 1) };
    PLATFORMS[..12].contains(&system).then(|| Skip { applies_here, ..sometimes(1, place) })
}
