// Listens to the events of node:test. A `--test-reporter` flag would clash with the project's own.
//
// Each process reports the tests that it runs itself, so that one which exits early is seen to.
"use strict";

const { EventEmitter } = require("events");
const path = require("path");
const process = require("process");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");
const { Report } = require("./report.cjs");

/** @typedef {(event: string, data: any) => void} Listener */

function attach() {
  const flags = process.execArgv.join(" ");
  const startsFiles = process.execArgv.includes("--test") && !/test-isolation[= ]none/.test(flags);
  if (startsFiles && !process.env.NODE_TEST_CONTEXT) {
    const report = Report.start("node:test");
    // The processes that it starts are no fixtures.
    delete process.env.GIT_DUAL_NESTED;
    if (report) onTestEvents(() => fileListener(report));
  } else {
    onTestEvents(() => {
      const report = Report.start("node:test");
      return report && testListener(report);
    });
  }
}

/**
 * Node gives no handle on the stream that carries its test events, so the first stream to emit one is followed.
 * @param {() => Listener | undefined} makeListener
 */
function onTestEvents(makeListener) {
  /** @type {unknown} */
  let stream;
  /** @type {Listener | undefined} */
  let listener;
  /**
   * @this {Readable}
   * @param {string | symbol} event
   * @param {any[]} details
   */
  function emit(event, ...details) {
    if (typeof event === "string" && event.startsWith("test:") && this.constructor.name === "TestsStream") {
      if (!stream) {
        stream = this;
        listener = makeListener();
      }
      if (stream === this && listener) listener(event, details[0]);
    }
    return EventEmitter.prototype.emit.call(this, event, ...details);
  }
  Object.defineProperty(Readable.prototype, "emit", { value: emit, writable: true, configurable: true });
}

/** @param {any} test */
function fileOf(test) {
  const file = test.file || process.argv[1] || "";
  return file.startsWith("file:") ? fileURLToPath(file) : file;
}

/**
 * Node counts each file as a test too, which passes even if it holds none.
 * @param {any} test
 */
function isFile(test) {
  return test.nesting === 0 && path.resolve(test.name) === fileOf(test);
}

/**
 * @param {Report} report
 * @returns {Listener}
 */
function fileListener(report) {
  return (event, test) => {
    if (event === "test:fail" && !test.todo) report.hasFailure = true;
    if (event === "test:fail" && isFile(test)) report.broken(fileOf(test), "");
    if (event === "test:plan" && test.nesting === 0) report.close(true);
  };
}

/**
 * @param {Report} report
 * @returns {Listener}
 */
function testListener(report) {
  /** @type {string[]} */
  const titles = [];
  let waiting = 0;
  process.once("exit", () => report.close(waiting <= 0));
  return (event, test) => {
    if (event === "test:enqueue") waiting += 1;
    if (event === "test:start") titles.splice(test.nesting, titles.length, test.name);
    if (event === "test:plan" && test.nesting === 0) report.close(true);
    if (event !== "test:pass" && event !== "test:fail") return;

    waiting -= 1;
    const name = [...titles.slice(0, test.nesting), test.name];
    const details = test.details || {};
    if (details.type === "suite" || isFile(test)) {
      const isOwnFailure = event === "test:fail" && !test.todo && details.error.failureType !== "subtestsFailed";
      if (isOwnFailure) report.broken(fileOf(test), name.join(" > "));
    } else if (test.skip !== undefined || test.todo !== undefined) {
      report.test(fileOf(test), name, "skipped");
    } else {
      report.test(fileOf(test), name, event === "test:pass" ? "passed" : "failed");
    }
  };
}

module.exports = { attach };
