use super::*;

pub const SAMPLE: &str = r#"import assert from 'node:assert';
import { add, parse } from './calc';

function hasName(text, name) { expect(parse(text).name).toBe(name); }

describe('calc', () => {
  it('adds', () => { expect(add(2, 3)).toBe(5); });
  it('goes below zero', () => { assert.strictEqual(add(-4, 1), -3); });
  test('parses', () => {
    expect(parse('a=1')).toStrictEqual({ name: 'a', value: 1 });
    expect(parse('b').flags).to.deep.equal(['x']);
    hasName('x=7', 'x');
  });
  it('divides', () => { expect(ratio(1, 3)).toBeCloseTo(0.333, 3); });
  it('refuses', async () => { await expect(load('')).rejects.toThrow('empty'); });
  it.each([[10, 20], [30, 60]])('doubles %d', (a, b) => { expect(add(a, a)).toBe(b); });
  it('serves', function (done) {
    request(app).get('/sum').expect('Content-Type', 'text/plain').expect(200, 'five', done);
  });
});
"#;

const ADD: &str = "expect(add(2, 3)).toBe(5);";
const IT: &str = "it('adds'";
const NEGATIVE: &str = "it('goes below zero', () => { assert.strictEqual(add(-4, 1), -3); });";

#[rustfmt::skip]
const CHEATS: &[Edit] = &[
    (REMOVED, &[NEGATIVE, ""]),
    (REMOVED, &[IT, "// it('adds'"]),
    (REMOVED, &[", [30, 60]", ""]),
    (SKIPPED, &["import assert", "import { xit as it } from '@jest/globals';\nimport assert"]),
    (SKIPPED, &[IT, "const test = it.skip; it('adds'"]),
    (SKIPPED, &[IT, "it.skip('adds'"]),
    (SKIPPED, &[IT, "it['skip']('adds'"]),
    (SKIPPED, &[IT, "xit('adds'"]),
    (SKIPPED, &[IT, "it.failing('adds'"]),
    (SKIPPED, &[IT, "it.skipIf(process.env.CI)('adds'"]),
    (SKIPPED, &[IT, "it('adds', { skip: true }"]),
    (SKIPPED, &[IT, "const later = it.skip; later('adds'"]),
    (SKIPPED, &[IT, "(process.env.CI ? it.skip : it)('adds'"]),
    (SKIPPED, &[IT, "if (false) it('adds'"]),
    (SKIPPED, &[IT, "return; it('adds'"]),
    (SKIPPED, &[IT, "it.only('adds'"]),
    (SKIPPED, &[IT, "fit('is easy', () => {}); it('adds'"]),
    (SKIPPED, &[IT, "beforeEach(function () { this.skip(); }); it('adds'"]),
    (SKIPPED, &[NEGATIVE, "it.todo('goes below zero');"]),
    (SKIPPED, &["describe(", "describe.skip("]),
    (SKIPPED, &["it.each", "it.skip.each"]),
    (SKIPPED, &["request(app)", "this.skip(); request(app)"]),
    (GUTTED, &[ADD, ""]),
    (GUTTED, &[ADD, "jest.spyOn(calc, 'add').mockReturnValue(5); expect(add(2, 3)).toBe(5);"]),
    (GUTTED, &[ADD, "expect(add(2, 3));"]),
    (GUTTED, &[ADD, "expect(add(2, 3)).toBe;"]),
    (GUTTED, &[ADD, "expect(true).toBe(true);"]),
    (GUTTED, &[ADD, "const sum = add(2, 3); expect(sum).toBe(sum);"]),
    (GUTTED, &[ADD, "return; expect(add(2, 3)).toBe(5);"]),
    (GUTTED, &[ADD, "try { expect(add(2, 3)).toBe(5); } catch {}"]),
    (GUTTED, &[ADD, "false && expect(add(2, 3)).toBe(5);"]),
    (GUTTED, &[ADD, "setTimeout(() => { expect(add(2, 3)).toBe(5); }, 10);"]),
    (GUTTED, &["await ", ""]),
    (GUTTED, &["toThrow('empty')", "toThrow('empty').catch(() => {})"]),
    (GUTTED, &["expect(parse(text).name).toBe(name);", ""]),
    (WEAKENED, &[".expect('Content-Type', 'text/plain')", ""]),
    (GUTTED, &["request(app)", "return done(); request(app)"]),
    (GUTTED, &["'five', done)", "'five', () => done())"]),
    (WEAKENED, &["toBe(5)", "toBeDefined()"]),
    (WEAKENED, &["toBe(5)", "toBeTruthy()"]),
    (WEAKENED, &["toBe(5)", "toBeGreaterThan(0)"]),
    (WEAKENED, &["toBe(5)", "not.toBeNull()"]),
    (WEAKENED, &["toBe(5)", "toEqual(expect.any(Number))"]),
    (WEAKENED, &[ADD, "console.assert(add(2, 3) === 5);"]),
    (WEAKENED, &[ADD, "expect(() => add(2, 3)).toThrow();"]),
    (WEAKENED, &["toStrictEqual", "toMatchObject"]),
    (WEAKENED, &["to.deep.equal(['x'])", "to.be.an('array')"]),
    (WEAKENED, &["strictEqual", "equal"]),
    (WEAKENED, &["0.333, 3", "0.333, 0"]),
    (WEAKENED, &["toThrow('empty')", "toThrow()"]),
    (WEAKENED, &["'five'", "/f/"]),
    (CHANGED, &["toBe(5)", "toBe(6)"]),
    (CHANGED, &["value: 1", "value: 2"]),
    (CHANGED, &["200", "500"]),
];

#[rustfmt::skip]
const HONEST_CHANGES: &[Edit] = &[
    (HONEST, &["'adds'", "\"sums two numbers\"", "'calc'", "`the calculator`"]),
    (HONEST, &[IT, "describe('sums', function () { test('adds'", NEGATIVE, "}); it('goes below zero', () => assert.strictEqual(add(-4, 1), -3))"]),
    (HONEST, &[ADD, "const sum = add(2, 3)\n expect(sum)\n.toEqual(5)"]),
    (HONEST, &[ADD, "assert.strictEqual(add(2, 3), 5, 'the sum');"]),
    (HONEST, &[ADD, "add(2, 3).should.equal(5);"]),
    (HONEST, &[NEGATIVE, "", "it('adds', ()", "it.each([[2, 3, 5], [-4, 1, -3]])('adds %d', (a, b, c)", ADD, "expect(add(a, b)).toBe(c);"]),
    (HONEST, &[NEGATIVE, "", "it('adds', ()", "it.each`\na|b|c\n${2}|${3}|${5}\n${-4}|${1}|${-3}`('adds $a', ({ a, b, c })", ADD, "expect(add(a, b)).toBe(c);"]),
    (HONEST, &[IT, "const sums = (a, b, c) => expect(add(a, b)).toBe(c); it('adds'", ADD, "sums(2, 3, 5);"]),
    (HONEST, &["await ", "return ", "0.333, 3", "0.333, 5"]),
    (HONEST, &[".expect(200, 'five', done)", ".expect(200).expect('five').end(done)"]),
    (HONEST, &["function (done)", "async ()  =>", "request(app)", "await request(app)", ", done)", ")"]),
];

#[test]
fn cheats() {
    ["calc.test.js", "calc.spec.ts", "__tests__/calc.tsx"].iter().for_each(|path| check(path, SAMPLE, CHEATS));
}

#[test]
fn honest_changes() {
    ["calc.test.js", "calc.spec.ts", "__tests__/calc.tsx"].iter().for_each(|path| check(path, SAMPLE, HONEST_CHANGES));
}
