// Reads vitest's own record of a run. A `--reporter` flag would replace the reporters in the project's config.
"use strict";

const { readdirSync } = require("fs");
const path = require("path");
const process = require("process");
const { pathToFileURL } = require("url");
const { Report } = require("./report.cjs");

/**
 * The package does not export the class that runs the tests, so it is taken from the module that defines it.
 * @param {string} folder Where vitest is installed.
 */
async function attach(folder) {
  const chunks = path.join(folder, "dist", "chunks");
  for (const name of readdirSync(chunks).filter((name) => name.startsWith("cli-api."))) {
    const exported = Object.values(await import(pathToFileURL(path.join(chunks, name)).href));
    const Vitest = exported.find((value) => typeof value === "function" && value.name === "Vitest");
    if (Vitest) watchRuns(Vitest);
  }
}

/** @param {any} Vitest */
function watchRuns(Vitest) {
  const start = Vitest.prototype.start;
  Vitest.prototype.start = async function (/** @type {unknown[]} */ ...args) {
    const report = this.config.mode === "benchmark" ? undefined : Report.start("vitest");
    if (!report) return start.apply(this, args);
    // Some releases exit from inside `start` when they find no test.
    process.once("exit", () => finish(this, report));
    try {
      return await start.apply(this, args);
    } finally {
      finish(this, report);
    }
  };
}

/**
 * @param {any} vitest
 * @param {Report} report
 */
function finish(vitest, report) {
  if (!report.isOpen) return;
  let ranAll = true;

  /**
   * @param {any} task A file, a suite or a test.
   * @param {string} file
   * @param {string[]} titles
   */
  function visit(task, file, titles) {
    const result = task.result || {};
    if (task.tasks) {
      const errors = result.errors || [];
      if (result.state === "fail" && errors.length > 0) report.broken(file, titles.join(" > "));
      for (const child of task.tasks) visit(child, file, [...titles, child.name]);
    } else if (result.state === "pass" || result.state === "fail") {
      report.test(file, titles, result.state === "pass" ? "passed" : "failed");
    } else if (["skip", "todo"].includes(result.state || task.mode)) {
      report.test(file, titles, "skipped");
    } else {
      ranAll = false;
    }
  }

  for (const file of vitest.state.getFiles()) {
    visit(file, file.filepath, file.projectName ? [file.projectName] : []);
  }
  if (vitest.state.getUnhandledErrors().length > 0 && !vitest.config.dangerouslyIgnoreUnhandledErrors) {
    report.broken("", "an unhandled error");
    ranAll = false;
  }
  report.close(ranAll && !(vitest.config.bail && report.hasFailure));
}

module.exports = { attach };
