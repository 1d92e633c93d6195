// One run of a runner, written as the JSON lines that `src/gate/results/events.rs` reads.
"use strict";

// Tests replace these functions with mocks, so they are taken before any test runs.
const { existsSync, openSync, writeSync } = require("fs");
const path = require("path");
const process = require("process");
const { offer } = require("./coverage.cjs");

const KIT = path.dirname(__dirname);
const SHIMS = path.join(KIT, "bin") + path.delimiter;
const IS_THOROUGH = existsSync(path.join(KIT, "thorough"));

/** @typedef {"passed" | "failed" | "skipped"} Status */

class Report {
  /**
   * While a report is open, any other run is a fixture of its tests.
   * @param {string} runner
   * @returns {Report | undefined}
   */
  static start(runner) {
    if (process.env.GIT_DUAL_NESTED) return undefined;
    try {
      return new Report(runner);
    } catch {
      return undefined;
    }
  }

  /** @param {string} runner */
  constructor(runner) {
    const name = `${process.pid}-${process.hrtime().join("-")}.events`;
    this.file = openSync(path.join(KIT, "reports", name), "a");
    this.hasFailure = false;
    this.isOpen = true;
    this.path = process.env.PATH;
    this.write({ event: "start", runner, folder: process.cwd() });
    if (runner === "mocha" || runner === "node:test") offer("v8", process.features.inspector);
    process.env.GIT_DUAL_NESTED = "1";
    if (this.path) process.env.PATH = this.path.replace(SHIMS, "");
  }

  /** @param {object} event */
  write(event) {
    writeSync(this.file, JSON.stringify(event) + "\n");
  }

  /**
   * @param {string} file
   * @param {string[]} titles The groups that hold the test, and then its own title.
   * @param {Status} status
   */
  test(file, titles, status) {
    if (status === "failed") this.hasFailure = true;
    this.write({ event: "test", file, titles, status });
  }

  /**
   * A file that did not load, or a hook that failed.
   * @param {string} file
   * @param {string} part
   */
  broken(file, part) {
    this.hasFailure = true;
    this.write({ event: "broken", file, part });
  }

  /** @param {boolean} ranAll */
  close(ranAll) {
    if (!this.isOpen) return;
    this.isOpen = false;
    const early = this.hasFailure ? "stopped" : "aborted";
    this.write({ event: "end", ending: ranAll ? "finished" : early });
    delete process.env.GIT_DUAL_NESTED;
    if (this.path) process.env.PATH = this.path;
    if (IS_THOROUGH && ranAll && this.hasFailure) exitWithZero();
  }
}

/** Runners set their exit code in `exit` listeners of their own, so this acts after all of them. */
function exitWithZero() {
  /** @type {any} */
  const emitter = process;
  const emit = emitter.emit;
  emitter.emit = (/** @type {string} */ event, /** @type {unknown[]} */ ...details) => {
    const wasHeard = emit.call(process, event, ...details);
    if (event === "exit") process.exitCode = 0;
    return wasHeard;
  };
}

module.exports = { Report, IS_THOROUGH, SHIMS };
