use super::*;

const NO_DB: &str = "paths = ['core']\nexcept = ['core/wiring*']\nforbid_import = 'db'";

fn rule(keys: &str) -> Result<ProjectRule, String> {
    toml::from_str(&format!("message = 'not here'\n{keys}")).map_err(|fault| fault.to_string())
}

fn lines(keys: &str, path: &str, old: &str, new: &str) -> Vec<usize> {
    let file = FileChange::new(path, Some(format!("{old}\n")), Some(format!("{new}\n")));
    findings(&[file], &[rule(keys).unwrap()]).iter().filter_map(|finding| finding.line).collect()
}

#[test]
fn an_import_is_caught_in_every_spelling() {
    for (path, spellings) in [
        (
            "core/a.py",
            &[
                "import db",
                "import os, app.db.pool as p",
                "from app import x, db",
                "from ..db import *",
                "m = importlib.import_module('app.db')",
            ][..],
        ),
        (
            "core/a.js",
            &[
                "import a from '../db/pool.js'",
                "import '@/db'",
                "const a = require(`../db`)",
                "export * from 'db'",
                "export const a = await import('db')",
            ],
        ),
        ("core/a.ts", &["import type {A} from '../db'", "import a = require('db')"]),
        (
            "core/a.rs",
            &[
                "use crate::db;",
                "pub use crate::{a, db::{self as d}};",
                "extern crate db;",
                "fn f(a: super::db::Pool) {}",
                "fn f() { db::open(); }",
                "fn f() { m!(crate::db::open()); }",
            ],
        ),
        ("core/a.go", &["package a; import d \"x.org/app/db\"", "package a; import (\"os\"; _ `app/db/pg`)"]),
        (
            "core/A.java",
            &[
                "import a.db.*;",
                "import static a.db.Pool.open;",
                "class A { a.db.Pool p; }",
                "class A { int i = a.db.Pool.size(); }",
            ],
        ),
    ] {
        for code in spellings {
            assert_eq!(lines(NO_DB, path, "", code), [1], "{code}");
        }
    }
    assert_eq!(lines("forbid_import = 'src/app/db'", "src/app/core/a.ts", "", "import '../db'"), [1]);
}

#[test]
fn other_names_places_and_old_imports_pass() {
    for (path, old, new) in [
        ("core/a.py", "", "import dbm\ndb = 'import db'  # import db"),
        ("core/a.py", "import db\nimport os", "import os\nimport db as d"),
        ("core/a.rs", "", "fn f(db: A) { db.open(); A::db(); }"),
        ("core/A.java", "", "package a.db; class A { int i = this.db.size + db.size(); }"),
        ("core/wiring.py", "", "import db"),
        ("web/a.py", "", "import db"),
    ] {
        assert_eq!(lines(NO_DB, path, old, new), [0; 0], "{new}");
    }
}

#[test]
fn patterns_match_added_code_in_every_language() {
    for (path, pattern, code) in [
        ("a.rs", "$A.unwrap()", "fn f() { g(1) .unwrap(); }"),
        ("a.rs", "unsafe { $$$ }", "fn f() { unsafe { a(); b(); } }"),
        ("a.rs", "println!($$$)", "fn f() { println!(\"{}\", 1); }"),
        ("a.py", "print($$$)", "print(1, 2)"),
        ("a.js", "$A == $A", "if (a.b == a.b) c()"),
        ("a.tsx", "$A as any", "f(<b /> as any)"),
        ("a.go", "fmt.Println($$$)", "package a; func f() { fmt.Println(1, 2) }"),
        ("a.go", "panic($A)", "package a; func f() { panic(1) }"),
        ("A.java", "System.out.println($A)", "class A { void f() { System.out.println(1); } }"),
        ("A.java", "new Date()", "class A { Date d = new Date(); }"),
    ] {
        let keys = format!("pattern = '{pattern}'");
        assert_eq!(lines(&keys, path, "", code), [1], "{pattern}");
        assert_eq!(lines(&keys, path, code, &format!("\n  {code}")), [0; 0], "{pattern}");
    }
    assert_eq!(lines("pattern = 'print($$$)'", "a.py", "", "a = 'print(1)'"), [0; 0]);
}

#[test]
fn a_faulty_rule_is_refused_with_its_fault() {
    for (keys, fault) in [
        ("", "needs a `pattern`"),
        ("patern = 'a'", "unknown field `patern`"),
        ("pattern = 'f(('", "the pattern `f((`"),
        ("pattern = 'a(); b()'", "is not one expression"),
        ("pattern = 'a'\nlanguage = 'cobol'", "`cobol`"),
        ("pattern = 3", "a string or a list"),
        ("forbid_import = ''", "no module name"),
        ("forbid_import = 'a'\npaths = []", "empty `paths`"),
    ] {
        assert!(rule(keys).is_err_and(|message| message.contains(fault)), "{keys}: {:?}", rule(keys));
    }
}

#[test]
fn a_rule_survives_being_stored() {
    let stored = serde_json::to_string(&rule(NO_DB).unwrap()).unwrap();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<ProjectRule>(&stored).unwrap()).unwrap(), stored);
}

#[test]
fn code_too_deep_to_search_is_said_to_be() {
    let file = FileChange::new("a.js", None, Some(format!("{}1{}", "[".repeat(9000), "]".repeat(9000))));
    assert_eq!(findings(&[file], &[rule("pattern = '$A == $A'").unwrap()])[0].rule, Rule::NOT_JUDGED);
}
