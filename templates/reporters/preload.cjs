// Node loads this before any program. It attaches git dual's reporter to whichever test runner that turns out to be.
"use strict";

const { realpathSync } = require("fs");
const path = require("path");
const process = require("process");
const { isMainThread } = require("worker_threads");
const { IS_MEASURING, measureWithV8 } = require("./coverage.cjs");
const { IS_THOROUGH, SHIMS } = require("./report.cjs");

/** If a release of a runner is built differently, its console output is read instead. */
function leaveUnattached() {}

/** @param {(file: string, exported: unknown) => void} listener */
function onModuleLoaded(listener) {
  /** @type {any} */
  const Module = require("module");
  const load = Module.prototype.load;
  Module.prototype.load = function (/** @type {string} */ file) {
    const outcome = load.call(this, file);
    try {
      listener(file, this.exports);
    } catch {
      leaveUnattached();
    }
    return outcome;
  };
}

function mainProgram() {
  try {
    return realpathSync(process.argv[1] || "");
  } catch {
    return "";
  }
}

function askEslintForJson() {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, "--format", "json");
}

function attach() {
  // The shim that started this process took itself off PATH, and a runner may yet be started from here.
  if (process.env.PATH && !process.env.PATH.includes(SHIMS)) process.env.PATH = SHIMS + process.env.PATH;

  require("./node-test.cjs").attach();
  onModuleLoaded((file, exported) => {
    if (file.endsWith("/jest-config/build/index.js")) require("./jest.cjs").attach(exported);
    if (/\/mocha\/lib\/mocha\.c?js$/.test(file)) require("./mocha.cjs").attach(exported);
  });
  const program = mainProgram();
  if (program.endsWith("/vitest/vitest.mjs")) {
    require("./vitest.cjs").attach(path.dirname(program)).catch(leaveUnattached);
  }
  if (IS_THOROUGH && program.endsWith("/eslint/bin/eslint.js")) askEslintForJson();
}

if (isMainThread && !process.env.GIT_DUAL_NESTED) attach();
// What a test starts is no runner, but the lines that it runs count.
if (IS_MEASURING && process.features.inspector) measureWithV8();
