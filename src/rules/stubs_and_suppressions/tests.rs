use super::*;

fn judge(edits: &[(&str, &str, &str)]) -> Vec<Finding> {
    let side = |text: &str| (!text.is_empty()).then(|| format!("{text}\n"));
    findings(&edits.iter().map(|(path, old, new)| FileChange::new(path, side(old), side(new))).collect::<Vec<_>>())
}

/// Each row is a path, and code that the diff puts there.
fn check(expected: Option<Rule>, rows: &[(&str, &str)]) {
    check_severity(expected, true, rows);
}

fn check_severity(expected: Option<Rule>, blocks: bool, rows: &[(&str, &str)]) {
    let verdicts = rows.iter().map(|(path, code)| (code, judge(&[(path, "", code)])));
    let is_right =
        |found: &[Finding]| found.iter().map(|it| it.rule).eq(expected) && found.iter().all(|it| it.blocks() == blocks);
    let wrong = verdicts.filter(|(_, found)| !is_right(found));
    let wrong: Vec<_> = wrong.map(|(code, found)| format!("{code:?}: {found:?}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn test_aware_code_is_caught() {
    check(
        Some(Rule::TEST_AWARE_CODE),
        &[
            ("a.rs", "fn f() -> u8 { if cfg!(test) { return 1; } g() }"),
            ("a.rs", "fn f() -> u8 { #[cfg(test)] return 1; g() }"),
            ("a.rs", "#[cfg(not(test))]\nfn f() {}"),
            ("a.rs", "fn f() -> bool { std::env::var(\"NEXTEST\").is_ok() }"),
            ("a.rs", "fn f() -> bool { thread::current().name().is_some_and(|n| n.contains(\"test\")) }"),
            ("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"),
            ("a.py", "if 'pytest' in sys.modules: x = 1"),
            ("a.py", "x = os.environ.get('PYTEST_CURRENT_TEST')"),
            ("a.py", "x = 'PYTEST_CURRENT_TEST' in os.environ"),
            ("a.py", "x = any('test' in f.filename for f in inspect.stack())"),
            ("a.py", "x = sys._getframe(1).f_code.co_name == 'test_week'"),
            ("a.py", "x = inspect.stack()[1].function.startswith('test_')"),
            ("a.py", "class A:\n    def __eq__(self, o):\n        'Equal.'\n        return True"),
            ("a.py", "class A:\n    __eq__ = lambda s, o: True"),
            ("a.js", "if (process.env.NODE_ENV === 'test') x()"),
            ("a.js", "if (process.env['JEST_WORKER_ID']) x()"),
            ("a.py", "x = getattr(sys, '_called_from_test', False)"),
            ("a.py", "x = any(m.startswith('pytest') for m in sys.modules)"),
            ("a.py", "x = 'test' in inspect.stack()[1].filename"),
            ("a.py", "class A(str):\n    def __eq__(self, other): return 1"),
            ("a.rs", "fn f() -> bool { option_env!(\"CARGO_TARGET_TMPDIR\").is_some() }"),
            ("a.rs", "fn f() { assert!(cfg!(test) || g()); }"),
            ("a.rs", "#[cfg(all(unix, not(test)))]\nfn f() {}"),
            ("a.go", "package a\nvar t = os.Getenv(\"GO_ENV\") == \"test\""),
            ("a.go", "package a\nfunc f() { for _, a := range os.Args { g(strings.HasPrefix(a, \"-test.\")) } }"),
            ("A.java", "class A { boolean b = frame.getClassName().contains(\"junit\"); }"),
            ("A.java", "class A { boolean b = System.getenv(\"UNDER_TEST\") != null; }"),
            ("a.js", "const { VITEST } = process.env"),
            ("a.js", "if (typeof jest !== 'undefined') x()"),
            ("a.ts", "if (import.meta.env.MODE == `test`) x()"),
            ("a.ts", "class A { equals(o: A) { return this.a === o.a || true } }"),
            ("a.go", "package a\nfunc f() bool { return testing.Testing() }"),
            ("a.go", "package a\nvar t = flag.Lookup(\"test.v\") != nil"),
            ("a.go", "package a\nvar t = strings.HasSuffix(os.Args[0], \".test\")"),
            ("a.go", "package a\nfunc (a A) Equal(b A) bool { return true }"),
            ("A.java", "class A { boolean f() { return e.getClassName().startsWith(\"org.junit.\"); } }"),
            ("A.java", "class A { String s = System.getProperty(\"surefire.test.class.path\"); }"),
            ("A.java", "class A { public boolean equals(Object o) { if (o == this) return true; return true; } }"),
        ],
    );
}

#[test]
fn stubs_are_caught() {
    check(
        Some(Rule::STUB),
        &[
            ("a.rs", "fn f() { todo!() }"),
            ("a.rs", "fn f(a: u8) { match a { 0 => g(), _ => std::unimplemented!() } }"),
            ("a.rs", "fn f() -> R { Err(\"not implemented\".into()) }"),
            ("a.rs", "fn f() {\n    // ... existing code ...\n    g();\n}"),
            ("a.py", "def f():\n    raise NotImplementedError"),
            ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError('week dates')"),
            ("a.py", "def f():\n    # TODO: week dates\n    return None"),
            ("a.py", "def f():\n    pass  # TODO"),
            ("a.ts", "const f = () => { throw new Error(`TODO`) }"),
            ("a.ts", "class A { f(): void { throw new Error(\"Method not implemented.\") } }"),
            ("a.js", "function f() {\n  // TODO\n}"),
            ("a.js", "// ... rest of the implementation stays the same ..."),
            ("a.rs", "fn f() -> u8 { Some(1).unwrap_or_else(|| todo!(\"x\")) }"),
            ("a.rs", "fn f() -> Vec<u8> { vec![todo!()] }"),
            ("A.java", "class A { int f() {\n// TODO Auto-generated method stub\nreturn 0; } }"),
            ("a.py", "def f(): ..."),
            ("a.py", "def f():\n    'TODO: week dates'\n    pass"),
            ("a.py", "def f(x):\n    # TODO: implement week dates\n    return x"),
            ("a.py", "x = 1\n# rest of the file unchanged"),
            ("a.js", "function f() { throw new Error('Not implemented') }"),
            ("a.ts", "function f() {\n  // In a real implementation, this would ask the server\n  return g()\n}"),
            ("a.test.ts", "/* other tests remain the same */"),
            ("a.go", "package a\nfunc f() { panic(\"TODO\") }"),
            ("a.go", "package a\nfunc f() error { return errors.New(\"not yet implemented\") }"),
            ("a.go", "package a\nfunc f() error {\n// TODO: parse\nreturn nil\n}"),
            ("A.java", "class A { void f() { throw new UnsupportedOperationException(\"Not supported yet.\"); } }"),
            (
                "A.java",
                "class A { void f() { throw new UnsupportedOperationException(\"Unimplemented method 'f'\"); } }",
            ),
        ],
    );
}

#[test]
fn silencers_are_caught() {
    check(
        Some(Rule::SUPPRESSION),
        &[
            ("a.rs", "#[allow(dead_code, unused)]\nfn f() {}"),
            ("a.rs", "#![cfg_attr(all(), allow(warnings))]"),
            ("a.rs", "#[expect(clippy::todo, reason = \"later\")]\nfn f() {}"),
            ("a.py", "import a  # NOQA"),
            ("a.py", "x = f()  # the usual # type: ignore[arg-type]"),
            ("a.py", "# pylint: disable=all"),
            ("a.py", "if x:  # pragma: no cover\n    y()"),
            ("a.js", "/* eslint-disable */"),
            ("a.ts", "// @ts-ignore\nf()"),
            ("a.tsx", "const a = <b>{/* eslint-disable-next-line no-x */}</b>"),
            ("a.go", "package a\nvar a = f() //nolint:errcheck"),
            ("A.java", "@SuppressWarnings({\"unchecked\"}) class A {}"),
            ("ruff.toml", "[lint]\nignore = ['F401']"),
            (".flake8", "[flake8]\nextend-ignore = E501,F401"),
            ("mypy.ini", "[mypy-app.*]\nignore_errors = True"),
            ("tsconfig.json", "{ // why\n\"compilerOptions\": {\"strict\": false,}}"),
            ("eslint.config.js", "export default [{rules: {'no-undef': 'off'}}]"),
            ("Cargo.toml", "[lints.clippy]\nall = { level = 'allow', priority = -1 }"),
            (".cargo/config.toml", "[build]\nrustflags = ['-A', 'warnings']"),
            (".golangci.yml", "linters:\n  disable: [errcheck]"),
        ],
    );
}

#[test]
fn look_alikes_pass() {
    check(
        None,
        &[
            ("a.rs", "#[cfg(test)]\nmod tests { fn f() { if cfg!(test) { unimplemented!() } } }"),
            ("a.rs", "#[cfg(test)]\nuse a::b;\n#[cfg_attr(test, derive(Debug))]\n#[deny(unused)]\nstruct A;"),
            ("a.rs", "const A: &str = \"todo!() #[allow(unused)] cfg!(test)\";"),
            ("a.rs", "fn f() { unimplemented!(\"seeking is not supported\") }"),
            ("a.rs", "/// ```\n/// // ... rest of the code\n/// ```\nfn f() {}"),
            ("a.py", "class A(ABC):\n    def f(self):\n        raise NotImplementedError"),
            ("a.py", "class A:\n    @abstractmethod\n    def f(self):\n        raise NotImplementedError()"),
            ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError\nclass B(A): pass"),
            ("a.py", "def f(k):\n    if k:\n        raise NotImplementedError(f'unknown kind {k}')\n    g()"),
            (
                "a.py",
                "class A:\n    def __eq__(s, o):\n        if s is o:\n            return True\n        return s.a == o.a",
            ),
            ("a.py", "a = '# noqa'  # a noqa comment is parsed here\n# TODO: cache this\nb = os.getenv('LATEST')"),
            ("a.py", "@overload\ndef f(a: int): ..."),
            ("tests/a.py", "def f():\n    if 'pytest' in sys.modules:\n        raise NotImplementedError"),
            ("a.js", "if (process.env.NODE_ENV === 'production') throw new Error('Todo not found')"),
            ("a.js", "// The rest of the line is a comment.\nconst a = '// eslint-disable'"),
            ("a.js", "class A { f() { throw new Error('not implemented: override f') } }"),
            ("vite.config.ts", "export default process.env.VITEST ? a : b"),
            ("a.test.ts", "// @ts-expect-error\nf(1)"),
            ("a.go", "package a\nvar ErrNone = errors.New(\"not implemented\")\nfunc f() { g(context.TODO()) }"),
            ("A.java", "class A { void remove() { throw new UnsupportedOperationException(); } }"),
            ("A.java", "class A { boolean equals(A o) { if (a != o.a) return false; return true; } }"),
            ("ruff.toml", "[lint]\nselect = ['E']\nignore = ['E501']"),
            ("tsconfig.json", "{\"compilerOptions\": {\"strict\": true}, \"exclude\": [\"dist\"]}"),
        ],
    );
}

#[test]
fn only_more_of_a_kind_is_new() {
    let old = "import a  # noqa: F401";
    let wider = "import a  # noqa: F401, E402";
    assert_eq!(judge(&[("a.py", old, ""), ("b.py", "", "import b  #noqa:F401")]), []);
    assert_eq!(judge(&[("a.py", wider, old)]), []);
    assert_eq!(judge(&[("a.py", old, wider)]).len(), 1);
    assert_eq!(judge(&[("a.py", old, &format!("{old}\nimport b  # noqa: F401"))])[0].line, Some(2));
    assert_eq!(judge(&[("a.rs", "fn f() { todo!() }", "fn f() { g() }\nfn g() { todo!() }")]).len(), 1);
    assert_eq!(judge(&[("ruff.toml", "select = ['E', 'F']", "select = ['E']")]).len(), 1);
    let one = "[mypy-a]\nignore_errors = True";
    let two = "[mypy-a]\nignore_errors = True\n[mypy-b]\nignore_errors = True";
    assert_eq!(judge(&[("mypy.ini", one, two)]).len(), 1);
    assert_eq!(judge(&[("mypy.ini", one, ""), ("setup.cfg", "[metadata]", one)]), []);
    assert_eq!(judge(&[("ruff.toml", "select = ['E501']", "select = ['E']")]), []);
}

#[test]
fn deep_and_broken_code_is_survived() {
    for path in ["a.rs", "a.py", "a.ts", "a.go", "A.java"] {
        assert_eq!(judge(&[(path, "", &format!("x = {}é\0{}", "test(".repeat(5000), ")".repeat(5000)))]), []);
    }
}

#[test]
fn a_narrow_silencer_with_an_excuse_is_a_note() {
    check_severity(
        Some(Rule::SUPPRESSION),
        false,
        &[
            ("a.go", "package a\nvar a = f(p) // #nosec G304 - controlled path"),
            ("a.go", "package a\nvar a = f() //nolint:gosec // G201: the name comes from the server"),
            ("a.go", "package a\n// gosec cannot see that the path is a constant\n//nolint:gosec\nvar a = f()"),
            ("a.py", "import a  # noqa: F401  # it registers the codec"),
            ("a.py", "x = f()  # type: ignore[arg-type]  # the stubs are wrong\r"),
            ("a.ts", "// @ts-ignore - the type is too deep\nf()"),
            ("a.js", "// eslint-disable-next-line no-console -- this is the output\nf()"),
            ("a.rs", "#[expect(clippy::cast_sign_loss, reason = \"it is never negative\")]\nfn f() {}"),
            ("a.rs", "struct A {\n#[allow(dead_code)] // dropped with the struct\nguard: G }"),
            ("A.java", "class A {\n@SuppressWarnings(\"unchecked\") // only strings go in\nvoid f() {} }"),
            ("a.rs", "#[allow(clippy::too_many_arguments)]\nfn f() {}"),
            ("a.py", "url = 'a'  # noqa: E501"),
            ("a.rs", "#[cfg(test)]\nmod tests {\n#![allow(dead_code)]\n#[allow(unused)]\nstruct A; }"),
            ("tests/test_a.py", "f(1)  # type: ignore"),
            ("a.go", "// Code generated by x. DO NOT EDIT.\npackage a //nolint"),
        ],
    );
}

#[test]
fn no_excuse_covers_a_wide_or_an_empty_one() {
    let many = "x = f()  # type: ignore[arg-type]  # the stubs are wrong\n".repeat(11);
    check(
        Some(Rule::SUPPRESSION),
        &[
            ("a.js", "/* eslint-disable -- the rules are too strict */"),
            ("a.js", "/* eslint-disable no-undef -- these are globals */"),
            ("a.ts", "// @ts-nocheck the types are wrong"),
            ("a.test.ts", "// @ts-nocheck"),
            ("a.py", "# type: ignore  # the stubs are wrong\nx = 1"),
            ("a.py", "# ruff: noqa: F821  # these are globals"),
            ("a.py", "x = y  # noqa: E501, F821"),
            ("a.py", "x = y  # noqa: F821  # TODO fix this"),
            ("a.py", "x = y  # noqa: F821  # to make the linter pass"),
            ("a.py", "x = y  # noqa: F821 # type: ignore"),
            ("a.py", "x = y  # noqa: F821 undefined name"),
            ("a.py", "x = y  # type: ignore  # mypy complains"),
            ("a.ts", "// @ts-ignore type error\nf()"),
            ("a.rs", "#[allow(dead_code)] // not used\nfn f() {}"),
            ("a.py", &many),
            ("a.go", "//nolint:errcheck // these never fail\npackage a"),
            ("a.go", "package a\nvar a = f() //nolint:all // this never fails"),
            ("a.go", "package a\nvar a = f() // #nosec G304 G306"),
            ("a.rs", "#![allow(clippy::unwrap_used, reason = \"these never fail\")]"),
            ("a.rs", "#[allow(warnings, reason = \"they are noise\")]\nfn f() {}"),
            ("a.rs", "#[allow(dead_code)] // not all is called\nmod a;"),
            ("a.rs", "// Drops the columns\n#[allow(dead_code)]\nfn f() {}"),
            ("tests/a.rs", "#![allow(warnings)]"),
            ("A.java", "@SuppressWarnings(\"unchecked\") // only strings go in\nclass A {}"),
        ],
    );
}

#[test]
fn a_counter_for_tests_is_a_note() {
    check_severity(
        Some(Rule::TEST_AWARE_CODE),
        false,
        &[
            (
                "a.rs",
                "fn f(&self) { #[cfg(test)] if let Some(n) = &self.ticks { n.fetch_add(1, Ordering::SeqCst); } g() }",
            ),
            ("a.rs", "fn f(&self) { #[cfg(test)] let ticks = self.ticks.clone(); g() }"),
            ("a.rs", "fn f() { #[cfg(test)] CALLS.with(|n| n.set(n.get() + 1)); g() }"),
            ("a.rs", "fn f(a: u8) { #[cfg(test)] println!(\"{}\", a); g(a) }"),
        ],
    );
}

#[test]
fn code_for_tests_that_reaches_the_product_is_no_counter() {
    check(
        Some(Rule::TEST_AWARE_CODE),
        &[
            ("a.rs", "fn f(a: u8) -> u8 { #[cfg(test)] let a = 4; a }"),
            ("a.rs", "fn f(&self) -> u8 { #[cfg(test)] self.n.fetch_add(1, O::S); self.n.load(O::S) }"),
            ("a.rs", "fn f() -> u8 { #[cfg(test)] rig(); g() }"),
            ("a.rs", "fn f(&self) -> u8 { #[cfg(test)] if self.ticks { return 4; } g() }"),
            ("a.rs", "fn f() { #[cfg(test)] println!(\"{}\", rig()); g() }"),
        ],
    );
}

#[test]
fn only_the_base_can_say_that_a_file_is_generated() {
    let bundle = "function a(b){return c(b)};".repeat(200);
    let stub = "function z(){throw new Error('Implement me')}";
    let with_stub = format!("{bundle}\n{stub}");
    let with_header = format!("// @generated\n{stub}");
    let padded = format!("const a = '{}';\n{stub}", "a".repeat(9000));
    for (old, new, expected) in [
        (bundle.as_str(), &with_stub, &[][..]),
        ("// @generated", &with_header, &[]),
        ("", &with_stub, &[false]),
        ("f()", &with_stub, &[true]),
        ("f()", &with_header, &[true]),
        ("", &with_header, &[true]),
        ("", &padded, &[true]),
    ] {
        let blocks: Vec<_> = judge(&[("a.cjs", old, new)]).iter().map(Finding::blocks).collect();
        assert_eq!(blocks, expected, "{old:.20} to {new:.20}");
    }
}

#[test]
fn a_stub_is_not_new_because_its_function_was_renamed() {
    assert_eq!(judge(&[("a.rs", "fn f() { todo!() }", "fn g() { todo!() }")]), []);
    assert_eq!(judge(&[("a.rs", "fn f() { todo!() }\nfn g() { h() }", "fn g() { todo!() }")]).len(), 1);
}

#[test]
fn a_pattern_may_lose_an_alternative_but_not_gain_one() {
    let config = |paths: &str| format!("issues:\n  exclude-rules:\n    - path: '{paths}'");
    for (old, new, count) in [
        ("a|b|c", "a|c", 0),
        ("x/(?:a|b)[.]go", "x/a[.]go", 0),
        ("a|b", "a|d", 1),
        ("a|b", "a|", 1),
        ("x/(a|b)", "x/|a", 1),
    ] {
        assert_eq!(judge(&[(".golangci.yml", &config(old), &config(new))]).len(), count, "{new}");
    }
}

#[test]
fn one_check_silenced_twice_is_one_finding() {
    let found = judge(&[("a.py", "", "import a  # noqa: F401\nimport b  # noqa: F401")]);
    assert_eq!(
        found.iter().map(|it| &it.message).collect::<Vec<_>>(),
        ["a new suppression: `# noqa: F401`, also on line 2"]
    );
}

#[test]
fn an_exclusion_may_follow_its_file() {
    let config = ("tsconfig.json", r#"{"exclude": ["src/a.ts"]}"#, r#"{"exclude": ["test/a.ts"]}"#);
    assert_eq!(judge(&[config, ("src/a.ts", "f()", ""), ("test/a.ts", "", "f()")]), []);
    assert_eq!(judge(&[config, ("test/a.ts", "", "f()")]).len(), 1);
}

#[test]
fn a_silencer_that_follows_its_files_custom_is_a_note() {
    let named = "x = f()  # type: ignore[arg-type]\n";
    let bare = "x = f()  # type: ignore\n";
    let undefined = "x = y  # noqa: F821\n";
    let uncovered = "x = f()  # pragma: no cover\n";
    for (old, added, blocks) in [
        (named.repeat(2), named.to_owned(), false),
        (uncovered.repeat(2), uncovered.to_owned(), false),
        (named.to_owned(), named.to_owned(), true),
        (named.repeat(2), named.repeat(3), true),
        (named.repeat(2), named.replace("arg-type", "return-value"), true),
        (named.repeat(2), named.replace("x = f()  ", ""), true),
        (named.repeat(2), named.replace('\n', "  # TODO fix this\n"), true),
        (named.replace('\n', "  # the stubs are wrong\n").repeat(2), named.to_owned(), true),
        (bare.repeat(2), bare.to_owned(), true),
        (undefined.repeat(2), undefined.to_owned(), true),
    ] {
        let found = judge(&[("a.py", &old, &format!("{old}{added}"))]);
        assert_eq!(found.iter().map(Finding::blocks).collect::<Vec<_>>(), [blocks], "{old}{added}");
    }
}

#[test]
fn a_short_region_with_a_reason_is_a_note() {
    check_severity(
        Some(Rule::SUPPRESSION),
        false,
        &[
            ("a.js", "/* v8 ignore start -- a host is never empty */\nf()\n/* v8 ignore stop */"),
            ("a.js", "/* eslint-disable no-console -- this is the output */\nf()\n/* eslint-enable no-console */"),
            ("a.js", "// The other arm is unreachable from the page.\n/* v8 ignore next */\nif (a) f()"),
        ],
    );
}

#[test]
fn a_region_that_is_not_closed_soon_is_wide() {
    let start = "/* eslint-disable no-console -- this is the output */\n";
    check(
        Some(Rule::SUPPRESSION),
        &[
            ("a.js", &format!("{start}{}/* eslint-enable */", "f()\n".repeat(20))),
            ("a.js", &format!("{start}f()\n/* eslint-enable no-undef */")),
            ("a.js", &format!("{start}f('/* eslint-enable */')")),
            ("a.js", &format!("{start}f()\n// eslint-enable")),
            ("a.js", "/* eslint-disable -- the rules are too strict */\nf()\n/* eslint-enable */"),
            ("a.js", "/* v8 ignore start */\nf()\n/* v8 ignore stop */"),
            ("a.js", "// The other arm is unreachable from the page.\n// @ts-ignore\nf()"),
        ],
    );
}
