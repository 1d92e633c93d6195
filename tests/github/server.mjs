// A stand-in for GitHub, for the real gh: `node server.mjs SOCKET BARE_REPOSITORY`.
//
// A test controls it by lines of JSON on its input, each of which gets a line in answer. It ends with that input.
// It proves the shape of requests. Its behaviour is our reading of GitHub's documentation.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { controls } from "./controls.mjs";
import { completeAnswer, faultsOfRequest, findOperation } from "./description.mjs";
import { answerQuery } from "./graphql.mjs";
import { LOG_HOST, job, operations } from "./rest.mjs";
import { Refusal, Site, notFound } from "./site.mjs";

/** @typedef {import("./description.mjs").Json} Json */
/** @typedef {{status: number, headers?: Record<string, string>, body?: unknown}} Reply */
/** @typedef {{method: string, url: URL, headers: import("node:http").IncomingHttpHeaders, body?: Json}} Request */

const [socket, folder] = process.argv.slice(2);
const site = new Site(folder);
/** @type {string[]} */
const faults = [];
/** @type {{operation: string, status: number}[]} */
const requests = [];
/**
 * Each takes the place of the next answers to one operation. With `afterwards`, the operation is still carried out.
 * @type {(Reply & {operation: string, times: number, afterwards?: boolean})[]}
 */
const failures = [];

const server = createServer(async (incoming, outgoing) => {
  const { method = "", headers } = incoming;
  const url = new URL(`http://${headers.host}${incoming.url}`);
  /** @type {Reply} */
  let reply;
  try {
    const body = await text(incoming);
    reply = answer({ method, url, headers, body: body ? JSON.parse(body) : undefined });
  } catch (error) {
    if (incoming.complete) faults.push(`${method} ${url.pathname}: ${error}`);
    reply = { status: 400, body: { message: String(error) } };
  }
  const isText = typeof reply.body === "string";
  outgoing.writeHead(reply.status, { "content-type": isText ? "text/plain" : "application/json", ...reply.headers });
  outgoing.end(isText ? reply.body : JSON.stringify(reply.body));
});

/** @type {(request: Request) => Reply} */
function answer(request) {
  const { method, url, headers, body } = request;
  if (url.host === LOG_HOST) return { status: 200, body: job(site, url.pathname.slice(1)).log };
  const isGraphql = method === "POST" && url.pathname === "/graphql";
  const match = isGraphql ? undefined : findOperation(method, url.pathname);
  if (!isGraphql && match === undefined) throw new Error("the description has no such operation");
  if (match) refuse(faultsOfRequest(match, url.searchParams, body));

  const operation = match?.operation.operationId ?? "graphql";
  const login = headers.authorization?.match(/^token made-up-token-of-(\w+)$/)?.[1];
  const failure = failures.find((failure) => failure.operation === operation && failure.times > 0);
  /** @type {Reply} */
  let reply = { status: 401, body: { message: "Bad credentials" } };
  if (login && (!failure || failure.afterwards)) {
    site.followPushes();
    reply = match ? answerRest(request, match, login) : checked(200, answerQuery(site, login, body ?? {}));
  }
  if (failure) {
    failure.times -= 1;
    reply = failure;
  }
  requests.push({ operation, status: reply.status });
  return reply;
}

/** @type {(request: Request, match: import("./description.mjs").Match, login: string) => Reply} */
function answerRest({ method, url, headers: asked, body = {} }, { operation, parameters: path }, login) {
  const handler = operations[operation.operationId];
  if (handler === undefined) throw new Error(`the stand-in has no answer for ${operation.operationId}`);
  const query = Object.fromEntries(url.searchParams);
  /** @type {Record<string, string>} */
  const headers = {};
  /** @type {<T>(items: T[]) => T[]} */
  const page = (items) => {
    const size = Math.min(Number(query.per_page ?? 30), site.largestPage);
    const number = Number(query.page ?? 1);
    const next = new URLSearchParams({ ...query, page: String(number + 1) });
    if (number * size < items.length) headers.link = `<${url.origin}${url.pathname}?${next}>; rel="next"`;
    return items.slice((number - 1) * size, number * size);
  };
  try {
    const known = operation.operationId === "repos/get" ? site.repositories : [site.upstream];
    if (!known.some(({ name }) => name === `${path.owner}/${path.repo}`)) notFound();
    const { status = 200, location, body: partial } = handler({ site, login, path, query, body, page });
    const reply = checked(status, completeAnswer(operation, status, partial));
    if (location) headers.location = location;
    // Like GitHub's, the tag does not cover the link. A client knows a full page only if it has the size that it asked for.
    if (method === "GET" && status === 200 && site.largestPage === 100) {
      headers.etag = `W/"${createHash("sha256").update(JSON.stringify(reply.body)).digest("hex")}"`;
      if (asked["if-none-match"] === headers.etag) return { status: 304 };
    }
    return { ...reply, headers };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { status: error.status, body: { message: error.message, errors: error.errors } };
  }
}

/** @type {(status: number, answer: {body: unknown, faults: string[]}) => Reply} */
function checked(status, answer) {
  refuse(answer.faults);
  return { status, body: answer.body };
}

/** @type {(found: string[]) => void} */
function refuse(found) {
  if (found.length > 0) throw new Error(found.join("; "));
}

/** @type {Record<string, (given: any) => unknown>} */
const ownControls = {
  up: () => once(server.listen(socket), "listening"),
  down: () => once(server.close(), "close"),
  fail: (given) => failures.push({ times: 1, ...given }),
  requests: () => requests,
  faults: () => faults.splice(0),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, given] = JSON.parse(line);
  site.followPushes();
  const result = name in ownControls ? await ownControls[name](given) : controls[name](site, given);
  process.stdout.write(`${JSON.stringify(result ?? null)}\n`);
}
process.exit();
