// Listens to mocha's runner, beside whichever reporter the project uses.
"use strict";

const { Report } = require("./report.cjs");

/** @param {any} Mocha */
function attach(Mocha) {
  const run = Mocha.prototype.run;
  Mocha.prototype.run = function (/** @type {unknown[]} */ ...args) {
    const report = Report.start("mocha");
    const runner = run.apply(this, args);
    if (report) listen(runner, report, Boolean(this.options.bail || this.suite.bail()));
    return runner;
  };
}

/**
 * @param {any} runner
 * @param {Report} report
 * @param {boolean} bails
 */
function listen(runner, report, bails) {
  let ranAll = true;
  runner.on("pass", (/** @type {any} */ test) => report.test(test.file || "", test.titlePath(), "passed"));
  runner.on("pending", (/** @type {any} */ test) => report.test(test.file || "", test.titlePath(), "skipped"));
  runner.on("fail", (/** @type {any} */ test) => {
    if (test.type === "test") {
      report.test(test.file || "", test.titlePath(), "failed");
    } else {
      report.broken(test.file || "", test.title);
    }
    // A failed hook keeps the rest of its suite from running.
    if (bails || test.type !== "test") ranAll = false;
  });
  // The project's reporter may end the process as soon as it hears of the end.
  runner.prependListener("end", () => report.close(ranAll));
}

module.exports = { attach };
