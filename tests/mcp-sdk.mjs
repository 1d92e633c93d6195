// Calls every tool through the official SDK's client, in the repository that it is started in.
import assert from "node:assert/strict";
import console from "node:console";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: "git", args: ["dual", "serve"], env: process.env }));
const called = new Set();

async function call(name, input, expected) {
  const result = await client.callTool({ name, arguments: input });
  assert.equal(result.isError, false, JSON.stringify(result));
  assert.match(result.content[0].text, expected);
  called.add(name);
  return result.structuredContent;
}

async function finish(name) {
  await call(name, { id: "WP-1" }, /running/);
  while ((await call("status", {}, /WP-1/)).jobs[0].state === "running") await setTimeout(50);
}

await call("store_memory", { topic: "dates", fact: "Dates are stored in UTC." }, /Stored/);
await call("route_task", { user_message: "parse dates", cwd: process.cwd(), open_files: ["src/value"], max_tokens: 200 }, /UTC/);
await call("search_memory", { query: "dates" }, /UTC/);
await call("report_context_useful", { useful: true }, /1 item/);
await call("explain_last_context", {}, /parse dates/);
await call("file_summary", { path: "README" }, /6 lines/);
await call("grep_search", { pattern: "fir.t" }, /src\/value:1/);
await call("read_file_head", { path: "README", lines: 1 }, /^1: one$/);
await call("read_file_tail", { path: "README", lines: 1 }, /^six$/);
await call("plan", { plan: "packages:\n- {title: T, goal: G, scope: src, done_when: ok}" }, /backlog/);
await finish("handoff");
await finish("verify");

assert.deepEqual(new Set((await client.listTools()).tools.map((tool) => tool.name)), called);
await client.close();
console.log(`${called.size} tools were called`);
