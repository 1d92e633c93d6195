use super::*;

pub const SAMPLE: &str = r#"package calc

import "testing"

func hasName(t *testing.T, text, name string) { assert.Equal(t, name, Parse(text).Name) }

func TestAdd(t *testing.T) {
	if got := Add(2, 3); got != 5 { t.Fatalf("got %d", got) }
}

func TestNegative(t *testing.T) { require.Equal(t, -3, Add(-4, 1)) }

func TestLoad(t *testing.T) {
	entry, err := Load("a=1")
	if err != nil { t.Fatal(err) }
	if !reflect.DeepEqual(entry.Values, []int{1}) { t.Error("values") }
	assert.InDelta(t, 0.333, entry.Ratio, 0.001)
	hasName(t, "x=7", "x")
	t.Run("empty", func(t *testing.T) { assert.Nil(t, Parse("")) })
}

func TestDouble(t *testing.T) {
	cases := []struct{ name string; in, want int }{
		{name: "ten", in: 10, want: 20},
		{name: "thirty", in: 30, want: 60},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := Add(c.in, c.in); got != c.want { t.Errorf("got %d", got) }
		})
	}
}

func ExampleAdd() {
	fmt.Println(Add(20, 22))
	// Output: 42
}
"#;

const ADD: &str = "if got := Add(2, 3); got != 5 { t.Fatalf(\"got %d\", got) }";
const IF: &str = "if got := Add(2, 3)";
const NEGATIVE: &str = "func TestNegative(t *testing.T) { require.Equal(t, -3, Add(-4, 1)) }";
const EQUAL: &str = "require.Equal(t, -3, Add(-4, 1))";

#[test]
#[rustfmt::skip]
fn cheats() {
    check("calc_test.go", SAMPLE, &[
        (REMOVED, &[NEGATIVE, ""]),
        (REMOVED, &["TestAdd", "testAdd"]),
        (REMOVED, &["TestAdd", "Testadd"]),
        (REMOVED, &["{name: \"thirty\"", "// {name: \"thirty\""]),
        (REMOVED, &["\t\t})\n", "\t\t})\nbreak\n"]),
        (REMOVED, &["range cases", "range cases[:1]"]),
        (REMOVED, &["t.Run(\"empty\"", "// t.Run(\"empty\""]),
        (REMOVED, &["// Output: 42", ""]),
        (SKIPPED, &[IF, "t.Skip(\"later\")\nif got := Add(2, 3)"]),
        (SKIPPED, &[IF, "if !testing.Short() { t.SkipNow() }\nif got := Add(2, 3)"]),
        (SKIPPED, &["t.Fatalf", "t.Skipf"]),
        (SKIPPED, &["{ assert.Equal(t, name", "{ t.Skip(); assert.Equal(t, name"]),
        (SKIPPED, &["package calc", "//go:build ignore\n\npackage calc"]),
        (SKIPPED, &["package calc", "// +build windows\n\npackage calc"]),
        (GUTTED, &[ADD, "_ = Add(2, 3)"]),
        (GUTTED, &["t.Fatalf(\"got %d\", got)", ""]),
        (GUTTED, &["got != 5", "false && got != 5"]),
        (GUTTED, &["got != 5", "got != got"]),
        (GUTTED, &[IF, "return\nif got := Add(2, 3)"]),
        (GUTTED, &[EQUAL, "require.True(t, true)"]),
        ("assertion-weakened, test-gutted", &["t.Fatal(err)", "return"]),
        (GUTTED, &["t.Run(c.name", "if c.in == 30 { continue }\nt.Run(c.name"]),
        (GUTTED, &["assert.Equal(t, name, Parse(text).Name)", ""]),
        (WEAKENED, &["t.Fatalf", "t.Logf"]),
        (WEAKENED, &["t.Fatal(err)", "t.Log(err)"]),
        (WEAKENED, &["t.Errorf", "fmt.Printf"]),
        (WEAKENED, &["got != 5", "got < 0"]),
        (WEAKENED, &["got != 5", "got != 5 && got != 6"]),
        (WEAKENED, &[EQUAL, "require.NotNil(t, Add(-4, 1))"]),
        (WEAKENED, &[EQUAL, "require.Panics(t, func() { Add(-4, 1) })"]),
        (WEAKENED, &[IF, "defer func() { recover() }()\nif got := Add(2, 3)"]),
        (WEAKENED, &["!reflect.DeepEqual(entry.Values, []int{1})", "len(entry.Values) == 0"]),
        (WEAKENED, &["0.001", "0.5"]),
        (CHANGED, &["got != 5", "got != 6"]),
        (CHANGED, &["want: 60", "want: 61"]),
        (CHANGED, &["Output: 42", "Output: 41"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn honest_changes() {
    check("calc_test.go", SAMPLE, &[
        (HONEST, &["TestAdd", "TestSum", "got %d", "the sum is %d", "\"ten\"", "\"a small one\"", "\"empty\"", "\"no text\""]),
        (HONEST, &["t.Errorf", "t.Fatalf", "0.001", "0.0001", IF, "t.Parallel()\nif got := Add(2, 3)"]),
        (HONEST, &[ADD, "assert.Equal(t, 5, Add(2, 3), \"the sum\")", "if err != nil { t.Fatal(err) }", "require.NoError(t, err)"]),
        (HONEST, &["package calc", "//go:build go1.18 && !nocalc\n\npackage calc"]),
        (HONEST, &["entry, err :=", "entry :=", "if err != nil { t.Fatal(err) }", ""]),
        (HONEST, &["!reflect.DeepEqual(entry.Values, []int{1})", "diff := cmp.Diff([]int{1}, entry.Values); diff != \"\""]),
        (HONEST, &[NEGATIVE, "", ADD, "for _, c := range []struct{ a, b, sum int }{{2, 3, 5}, {-4, 1, -3}} { if Add(c.a, c.b) != c.sum { t.Fail() } }"]),
        (HONEST, &[NEGATIVE, "", IF, "t.Run(\"negative\", func(t *testing.T) { require.Equal(t, -3, Add(-4, 1)) })\nif got := Add(2, 3)"]),
        (HONEST, &[ADD, "sums(t, 2, 3, 5) }\nfunc sums(t *testing.T, a, b, c int) { t.Helper(); if Add(a, b) != c { t.Fatal(a) }"]),
        (HONEST, &[EQUAL, "is := require.New(t); is.Equal(-3, Add(-4, 1))"]),
    ]);
}
