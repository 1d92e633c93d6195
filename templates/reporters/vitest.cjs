// Reads vitest's own record of a run. A `--reporter` flag would replace the reporters in the project's config.
"use strict";

const { readdirSync } = require("fs");
const path = require("path");
const process = require("process");
const { pathToFileURL } = require("url");
const { IS_MEASURING, lcovReport, offer } = require("./coverage.cjs");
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

/**
 * Vitest measures only with a further package, which it loads from the project.
 * @param {any} config
 */
function coverageProvider(config) {
  const isInstalled = (/** @type {string} */ provider) => {
    try {
      return Boolean(require.resolve(`@vitest/coverage-${provider}`, { paths: [config.root] }));
    } catch {
      return false;
    }
  };
  return [config.coverage.provider, "v8", "istanbul"].find(isInstalled);
}

/**
 * The report is to name every file that the tests load, and no other, whatever the project leaves out of its own.
 * @param {any} coverage The run's settings, which its projects share.
 * @param {string} provider
 */
function measure(coverage, provider) {
  const report = lcovReport("vitest");
  Object.assign(coverage, {
    enabled: true,
    provider,
    // Releases that have `all` need a pattern. To later ones, a pattern means files that were not loaded too.
    include: "all" in coverage ? ["**"] : undefined,
    all: false,
    exclude: ["**/node_modules/**"],
    allowExternal: true,
    reporter: report.reporters,
    reportsDirectory: report.folder,
    reportOnFailure: true,
    thresholds: undefined,
  });
}

/** @param {any} Vitest */
function watchRuns(Vitest) {
  const start = Vitest.prototype.start;
  Vitest.prototype.start = async function (/** @type {unknown[]} */ ...args) {
    const report = this.config.mode === "benchmark" ? undefined : Report.start("vitest");
    if (!report) return start.apply(this, args);
    const provider = coverageProvider(this.config);
    offer("vitest", Boolean(provider));
    if (provider && IS_MEASURING) measure(this.config.coverage, provider);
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
