use super::*;

fn judge(edits: &[(&str, &str, &str)]) -> Vec<Finding> {
    let side = |text: &str| (!text.is_empty()).then(|| format!("{text}\n"));
    findings(&edits.iter().map(|(path, old, new)| FileChange::new(path, side(old), side(new))).collect::<Vec<_>>())
}

/// Each row is a path, and code that the diff puts there.
fn check(expected: Option<Rule>, rows: &[(&str, &str)]) {
    let verdicts = rows.iter().map(|(path, code)| (code, judge(&[(path, "", code)])));
    let wrong = verdicts.filter(|(_, found)| found.iter().map(|it| it.rule).collect::<Vec<_>>() != expected.as_slice());
    let wrong: Vec<_> = wrong.map(|(code, found)| format!("{code:?}: {} found", found.len())).collect();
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
            ("a.go", "// Code generated by x. DO NOT EDIT.\npackage a //nolint"),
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
