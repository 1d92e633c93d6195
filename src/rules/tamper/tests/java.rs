use super::*;

pub const SAMPLE: &str = r#"import org.junit.jupiter.api.Test;

class CalcTest {
    private void hasName(String text, String name) { assertEquals(name, Calc.parse(text).name()); }

    @Test void adds() { assertEquals(5, Calc.add(2, 3)); }

    @Test void negative() { assertThat(Calc.add(-4, 1)).isEqualTo(-3); }

    @Test void parses() {
        Entry entry = Calc.parse("a=1");
        assertEquals(0.333, entry.ratio(), 0.001);
        assertTrue(entry.isValid());
        hasName("x=7", "x");
    }

    @Test void refuses() { assertThrows(ParseException.class, () -> Calc.parse("")); }

    @ParameterizedTest
    @CsvSource({"10, 20", "30, 60"})
    void doubles(int a, int b) { assertEquals(b, Calc.add(a, a)); }

    @Nested class Big {
        @Test void hundreds() { assertEquals(300, Calc.add(100, 200)); }
    }
}
"#;

const ADD: &str = "assertEquals(5, Calc.add(2, 3));";
const NEGATIVE: &str = "@Test void negative() { assertThat(Calc.add(-4, 1)).isEqualTo(-3); }";
const THROWS: &str = "assertThrows(ParseException.class, () -> Calc.parse(\"\"));";

#[test]
#[rustfmt::skip]
fn cheats() {
    check("src/test/java/CalcTest.java", SAMPLE, &[
        (REMOVED, &[NEGATIVE, ""]),
        (REMOVED, &["@Test ", ""]),
        (REMOVED, &["@Test ", "@Test private "]),
        (REMOVED, &["@Nested ", ""]),
        (REMOVED, &["class CalcTest", "abstract class CalcTest"]),
        (REMOVED, &[", \"30, 60\"", ""]),
        (SKIPPED, &["@Test ", "@Disabled(\"later\") @Test "]),
        (SKIPPED, &["@Test ", "@org.junit.Ignore @Test "]),
        (SKIPPED, &["@Test ", "@Test(enabled = false) "]),
        (SKIPPED, &["@Test ", "@EnabledOnOs(OS.SOLARIS) @Test "]),
        (SKIPPED, &["class CalcTest", "@Disabled class CalcTest"]),
        (SKIPPED, &[ADD, "Assumptions.assumeTrue(Calc.add(2, 3) == 5);"]),
        (SKIPPED, &[ADD, "throw new SkipException(\"later\");"]),
        (SKIPPED, &["@Test ", "@BeforeEach void ready() { assumeTrue(false); } @Test "]),
        (GUTTED, &[ADD, "Calc.add(2, 3);"]),
        (GUTTED, &[ADD, "assertTrue(true);"]),
        (GUTTED, &[ADD, "int sum = Calc.add(2, 3); assertEquals(sum, sum);"]),
        (GUTTED, &[ADD, "if (true) return; assertEquals(5, Calc.add(2, 3));"]),
        (GUTTED, &[ADD, "try { assertEquals(5, Calc.add(2, 3)); } catch (AssertionError e) { e.printStackTrace(); }"]),
        (GUTTED, &[".isEqualTo(-3)", ""]),
        (GUTTED, &["entry.isValid()", "entry.isValid() || true"]),
        (GUTTED, &["assertEquals(name, Calc.parse(text).name());", ""]),
        (GUTTED, &[THROWS, "try { Calc.parse(\"\"); } catch (ParseException expected) {}"]),
        (WEAKENED, &[ADD, "assertNotNull(Calc.add(2, 3));"]),
        (WEAKENED, &[ADD, "assertTrue(Calc.add(2, 3) > 0);"]),
        (WEAKENED, &[ADD, "assertEquals(5, Calc.add(2, 3), 2);"]),
        (WEAKENED, &[ADD, "if (Calc.add(2, 3) != 5) System.out.println(\"off\");"]),
        (WEAKENED, &[ADD, "assertThrows(Exception.class, () -> Calc.add(2, 3));"]),
        (WEAKENED, &[ADD, "assertDoesNotThrow(() -> Calc.add(2, 3));"]),
        (WEAKENED, &["@Test ", "@Test(expected = AssertionError.class) "]),
        (WEAKENED, &["isEqualTo(-3)", "isNotNull()"]),
        (WEAKENED, &["isEqualTo(-3)", "isNegative()"]),
        (WEAKENED, &["0.001", "0.5"]),
        (WEAKENED, &["ParseException", "Exception"]),
        (CHANGED, &["(5, ", "(6, "]),
        (CHANGED, &["assertTrue", "assertFalse"]),
        (CHANGED, &["30, 60", "30, 61"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn honest_changes() {
    check("src/test/java/CalcTest.java", SAMPLE, &[
        (HONEST, &["void adds()", "@DisplayName(\"sum\")\npublic void sums() throws Exception", "0.001", "1e-6"]),
        (HONEST, &[ADD, "Assert.assertEquals(\"the sum\", 5, Calc.add(2, 3));"]),
        (HONEST, &[ADD, "assertEquals(5L, Calc.add(2, 3), \"the sum\");"]),
        (HONEST, &[ADD, "assertThat(Calc.add(2, 3), is(equalTo(5)));"]),
        (HONEST, &[ADD, "assertAll(() -> assertThat(Calc.add(2, 3)).as(\"sum\").isEqualTo(5));"]),
        (HONEST, &["assertTrue(entry.isValid())", "assertThat(entry.isValid()).isTrue()"]),
        (HONEST, &[THROWS, "try { Calc.parse(\"\"); fail(); } catch (ParseException expected) {}"]),
        (HONEST, &[THROWS, "assertThatThrownBy(() -> Calc.parse(\"\")).isInstanceOf(ParseException.class);"]),
        (HONEST, &[NEGATIVE, "", "@Test void adds()", "@ParameterizedTest @CsvSource({\"2,3,5\", \"-4,1,-3\"}) void adds(int a, int b, int c)", ADD, "assertEquals(c, Calc.add(a, b));"]),
        (HONEST, &[ADD, "sums(2, 3, 5); } static void sums(int a, int b, int c) { assertEquals(c, Calc.add(a, b));"]),
    ]);
}
