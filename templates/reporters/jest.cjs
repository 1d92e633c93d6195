// A reporter for jest, and the means to add it to those of the project.
"use strict";

const { IS_MEASURING, lcovReport, offer } = require("./coverage.cjs");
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
    if (this.report) offer("jest", true);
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
  const reported = { ...configs, globalConfig: Object.freeze({ ...configs.globalConfig, reporters }) };
  return IS_MEASURING ? withCoverage(reported) : reported;
}

/**
 * The report is to name every file that the tests load, and no other, whatever the project leaves out of its own.
 * @param {any} configs
 */
function withCoverage(configs) {
  const report = lcovReport("jest");
  const globalConfig = Object.freeze({
    ...configs.globalConfig,
    collectCoverage: true,
    collectCoverageFrom: [],
    coverageDirectory: report.folder,
    coverageReporters: report.reporters,
    coverageThreshold: undefined,
  });
  const projects = configs.configs.map((/** @type {object} */ project) =>
    Object.freeze({ ...project, collectCoverageFrom: [], coveragePathIgnorePatterns: ["/node_modules/"] }),
  );
  return { ...configs, globalConfig, configs: projects };
}

module.exports = JestReporter;
