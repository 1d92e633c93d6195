// Runs queries on GitHub's own GraphQL schema, which checks both the query and the answer.

import { readFileSync } from "node:fs";
import { buildClientSchema, graphqlSync } from "graphql";
import { reviewsFor } from "./rest.mjs";

/** @typedef {import("./description.mjs").Json} Json */
/** @typedef {import("./site.mjs").Site} Site */

const file = new URL("schema.json", import.meta.resolve("@octokit/graphql-schema"));
const schema = buildClientSchema(JSON.parse(readFileSync(file, "utf8")), { assumeValid: true });

/** @type {(site: Site, login: string, request: Json) => {body: unknown, faults: string[]}} */
export function answerQuery(site, login, { query, variables }) {
  const pullRequest = (/** @type {Json} */ { number }) => ({
    reviewThreads: connection(site, threads(site, number)),
    reviews: connection(site, reviewsFor(site, login, number).map((review) => reviewer(site, review))),
  });
  const rootValue = {
    viewer: { login },
    repository: (/** @type {Json} */ { owner, name }) => {
      if (`${owner}/${name}` !== site.upstream.name) throw new Error(`there is no repository ${owner}/${name}`);
      return { pullRequest };
    },
  };
  const body = graphqlSync({ schema, rootValue, source: query, variableValues: variables });
  return { body, faults: (body.errors ?? []).map((error) => error.message) };
}

/** @type {(site: Site, number: number) => Json[]} */
function threads(site, number) {
  const starts = site.lineComments.filter((entry) => entry.number === number && !entry.comment.in_reply_to_id);
  return starts.map(({ comment }) => ({
    isResolved: site.resolvedThreads.has(comment.id),
    comments: connection(site, [{ fullDatabaseId: String(comment.id) }]),
  }));
}

/** @type {(site: Site, review: Json) => Json} */
function reviewer(site, { user }) {
  return {
    author: { __typename: user.type, login: user.login.replace("[bot]", "") },
    authorCanPushToRepository: site.mayPush(user.login),
  };
}

/** @type {(site: Site, items: Json[]) => (paging: {first?: number, after?: string}) => Json} */
function connection(site, items) {
  return ({ first, after }) => {
    if (first === undefined || first < 1 || first > 100) throw new Error("`first` must be from 1 to 100");
    const start = Number(after ?? 0);
    const end = start + Math.min(first, site.largestPage);
    return { nodes: items.slice(start, end), pageInfo: { hasNextPage: end < items.length, endCursor: String(end) } };
  };
}
