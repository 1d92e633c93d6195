// Measures which lines the tests run, for `src/exec/coverage/mod.rs`. Only a run that is made to measure has `wanted`.
"use strict";

const { appendFileSync, existsSync, mkdtempSync, readFileSync, writeFileSync } = require("fs");
const path = require("path");
const process = require("process");
const { fileURLToPath } = require("url");

const FOLDER = path.join(path.dirname(__dirname), "coverage");
const IS_MEASURING = existsSync(path.join(FOLDER, "wanted"));
const [ROOT, ...WANTED] = IS_MEASURING ? readFileSync(path.join(FOLDER, "wanted"), "utf8").split("\n") : [""];

/**
 * Says whether a runner that has started could be measured.
 * @param {"v8" | "jest" | "vitest"} tool
 * @param {boolean} isPresent
 */
function offer(tool, isPresent) {
  try {
    appendFileSync(path.join(FOLDER, isPresent ? "present" : "missing"), tool + "\n");
  } catch {
    return;
  }
}

/**
 * Where and how Istanbul, which jest and vitest both use, is to write its report.
 * @param {"jest" | "vitest"} tool
 */
function lcovReport(tool) {
  return { folder: mkdtempSync(path.join(FOLDER, tool + ".")), reporters: [["lcovonly", { projectRoot: ROOT }]] };
}

/** These run code that they have transformed, and measure it themselves. */
function isTransformingRunner() {
  return /\/node_modules\/(\.bin\/)?(@?jest|@?vitest|tinypool)\b/.test(process.argv[1] || "");
}

/**
 * `null` if what ran is not the file's own text, as after a loader has transpiled it.
 * @param {string} file
 * @param {import("inspector").Profiler.FunctionCoverage[]} functions Each comes before those inside it.
 */
function linesOf(file, functions) {
  const length = functions[0].ranges[0].endOffset;
  const saved = readFileSync(file, "utf8");
  const text = [saved, saved.replace(/^\uFEFF/, "")].find((text) => text.length === length);
  if (text === undefined) return null;
  const hasRun = new Uint8Array(length);
  for (const range of functions.flatMap((part) => part.ranges)) {
    hasRun.fill(range.count > 0 ? 1 : 0, range.startOffset, range.endOffset);
  }
  /** @type {{ ran: number[], missed: number[] }} */
  const lines = { ran: [], missed: [] };
  let offset = 0;
  text.split("\n").forEach((line, index) => {
    const start = line.search(/[\w$"'`]/);
    if (start >= 0) (hasRun[offset + start] ? lines.ran : lines.missed).push(index + 1);
    offset += line.length + 1;
  });
  return lines;
}

/** @param {import("inspector").Profiler.ScriptCoverage[]} scripts */
function writeReports(scripts) {
  // A file that was loaded twice has two entries, so each gets a report of its own.
  const reports = [];
  /** @type {Record<string, null>} */
  const others = {};
  for (const { url, functions } of scripts) {
    const file = url.startsWith("file:") ? fileURLToPath(url) : url;
    if (WANTED.includes(file)) {
      reports.push({ [file]: linesOf(file, functions) });
    } else if (file.startsWith(ROOT + path.sep) && !file.includes("/node_modules/")) {
      others[file] = null;
    }
  }
  for (const files of [...reports, others].filter((files) => Object.keys(files).length > 0)) {
    const name = `${process.pid}-${process.hrtime().join("-")}.json`;
    writeFileSync(path.join(FOLDER, name), JSON.stringify({ tool: "v8", files }));
  }
}

function measureWithV8() {
  if (isTransformingRunner()) return;
  const session = new (require("inspector").Session)();
  try {
    session.connect();
  } catch {
    // The process of `node --test` that only starts the others has no inspector.
    return;
  }
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  process.once("exit", () => {
    // A thread learns the name of its program only after this file has run.
    if (isTransformingRunner()) return;
    session.post("Profiler.takePreciseCoverage", (_error, taken) => {
      try {
        writeReports(taken.result);
      } catch {
        offer("v8", false);
      }
    });
  });
}

module.exports = { IS_MEASURING, lcovReport, measureWithV8, offer };
