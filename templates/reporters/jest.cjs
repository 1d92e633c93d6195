// A reporter for jest, and the means to add it to those of the project.
"use strict";

const { Report } = require("./report.cjs");

class JestReporter {
  /** @param {{ bail: number }} config */
  constructor(config) {
    this.bail = config.bail;
    /** @type {Report | undefined} */
    this.report = undefined;
  }

  /** @param {any} jestConfig The exports of the package `jest-config`. */
  static attach(jestConfig) {
    const readConfigs = jestConfig.readConfigs;
    jestConfig.readConfigs = (/** @type {unknown[]} */ ...args) => {
      const configs = readConfigs(...args);
      return configs.then ? configs.then(withReporter) : withReporter(configs);
    };
  }

  onRunStart() {
    this.report = Report.start("jest");
  }

  /**
   * @param {unknown} _test
   * @param {any} result
   */
  onTestResult(_test, result) {
    if (!this.report) return;
    if (result.testExecError) this.report.broken(result.testFilePath, "");
    for (const test of result.testResults) {
      const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
      this.report.test(result.testFilePath, [...test.ancestorTitles, test.title], status);
    }
  }

  /**
   * @param {unknown} _contexts
   * @param {any} results
   */
  onRunComplete(_contexts, results) {
    const hasBailed = this.bail > 0 && results.numFailedTests >= this.bail;
    if (this.report) this.report.close(!hasBailed && !results.wasInterrupted);
  }

  getLastError() {
    return undefined;
  }
}

/** @param {any} configs */
function withReporter(configs) {
  const reporters = [...(configs.globalConfig.reporters || [["default", {}]]), [__filename, {}]];
  return { ...configs, globalConfig: Object.freeze({ ...configs.globalConfig, reporters }) };
}

module.exports = JestReporter;
