// The REST operations that the stand-in answers, by their ids in the description.

import { Refusal, notFound } from "./site.mjs";

/** @typedef {import("./description.mjs").Json} Json */
/** @typedef {import("./site.mjs").Site} Site */
/** @typedef {import("./site.mjs").Pull} Pull */
/**
 * @typedef {object} Call
 * @property {Site} site
 * @property {string} login
 * @property {Record<string, string>} path
 * @property {Record<string, string>} query
 * @property {Json} body
 * @property {<T>(items: T[]) => T[]} page gives the page that was asked for, and links to the next
 */
/** @typedef {{status?: number, body?: unknown, location?: string}} Answer */

export const LOG_HOST = "logs.github.localhost";
const TRIAL_MERGE = "7".repeat(40);
const LONGEST_BODY = 65536;

/** @type {Record<string, (call: Call) => Answer>} */
export const operations = {
  "repos/get": ({ site, path }) => {
    const { name } = site.repositories.find((repository) => repository.owner === path.owner) ?? notFound();
    const isFork = name !== site.upstream.name;
    return { body: { full_name: name, fork: isFork, ...(isFork && { parent: { full_name: site.upstream.name } }) } };
  },

  "repos/get-collaborator-permission-level": ({ site, login, path }) => {
    if (!site.mayPush(login)) throw new Refusal(403, "Must have push access to view collaborator permission.");
    return { body: { permission: site.permissions[path.username] ?? "read" } };
  },

  "pulls/list": ({ site, query, page }) => {
    const pulls = site.pulls
      .filter((pull) => hasState(pull.issue, query.state))
      .filter((pull) => [undefined, `${pull.source.owner}:${pull.branch}`].includes(query.head));
    return { body: page(ordered(pulls, query.direction)).map((pull) => shown(site, pull)) };
  },

  "pulls/get": ({ site, path }) => ({ body: shown(site, site.pull(Number(path.pull_number))) }),

  "pulls/create": ({ site, login, body }) => {
    const [owner, branch] = body.head.includes(":") ? body.head.split(":") : [site.upstream.owner, body.head];
    const source = site.repositories.find((repository) => repository.owner === owner) ?? invalid("head");
    const head = source.branches().get(branch) ?? invalid("head");
    site.upstream.git("fetch", "--quiet", source.folder, head);
    checkBase(site, body.base, head);
    checkLength(body.body);
    if (site.openPulls().some((pull) => pull.source === source && pull.branch === branch && pull.base === body.base)) {
      invalid("head", `A pull request already exists for ${body.head}.`);
    }
    const issue = Object.assign(site.addIssue(login, body.title, body.body ?? "", []), { pull_request: {} });
    site.pulls.push({ issue, source, branch, head: "", base: body.base });
    site.followPushes();
    return { status: 201, body: shown(site, site.pull(issue.number)) };
  },

  "pulls/update": ({ site, path, body: { base, ...fields } }) => {
    const pull = site.pull(Number(path.pull_number));
    checkLength(fields.body);
    if (base !== undefined) {
      if (pull.issue.state !== "open") invalid("base", "Cannot change the base branch of a closed pull request.");
      checkBase(site, base, pull.head);
      pull.base = base;
    }
    Object.assign(pull.issue, fields);
    return { body: shown(site, pull) };
  },

  "pulls/list-reviews": ({ site, login, path, page }) => ({
    body: page(reviewsFor(site, login, Number(path.pull_number))),
  }),

  "pulls/list-review-comments": ({ site, login, path, page }) => {
    const reviews = reviewsFor(site, login, Number(path.pull_number)).map((review) => review.id);
    const comments = site.lineComments.map(({ comment }) => comment);
    return { body: page(comments.filter((comment) => reviews.includes(comment.pull_request_review_id))) };
  },

  "pulls/create-reply-for-review-comment": ({ site, login, path, body }) => {
    const number = Number(path.pull_number);
    const isMeant = (/** @type {Json} */ comment) => comment.id === Number(path.comment_id) && !comment.in_reply_to_id;
    const first = site.lineComments.find((entry) => entry.number === number && isMeant(entry.comment)) ?? notFound();
    if (reviewsFor(site, login, number).some((review) => review.state === "PENDING")) {
      invalid("user_id", "user_id can only have one pending review per pull request");
    }
    const fields = { ...first.comment, body: body.body, in_reply_to_id: first.comment.id };
    return { status: 201, body: site.addLineComment(number, site.addReview(number, login, "COMMENTED", ""), fields) };
  },

  "issues/get": ({ site, path }) => ({ body: site.issue(Number(path.issue_number)) }),

  "issues/update": ({ site, login, path, body }) => {
    const issue = site.issue(Number(path.issue_number));
    if (!site.mayPush(login) && issue.user.login !== login) throw new Refusal(403, "Must have admin rights.");
    return { body: Object.assign(issue, body) };
  },

  "issues/list-for-repo": ({ site, query, page }) => {
    const wanted = query.labels?.split(",") ?? [];
    const labelsOf = (/** @type {Json} */ issue) => issue.labels.map((/** @type {Json} */ label) => label.name);
    const issues = site.issues
      .filter((issue) => hasState(issue, query.state))
      .filter((issue) => wanted.every((name) => labelsOf(issue).includes(name)));
    return { body: page(ordered(issues, query.direction)) };
  },

  "issues/list-comments": ({ site, path, page }) => {
    const { number } = site.issue(Number(path.issue_number));
    return { body: page(site.conversation.filter((entry) => entry.number === number).map(({ comment }) => comment)) };
  },

  "issues/create-comment": ({ site, login, path, body }) => {
    checkLength(body.body);
    return { status: 201, body: site.addComment(Number(path.issue_number), login, body.body) };
  },

  "repos/create-commit-status": ({ site, login, path, body }) => {
    if (!site.mayPush(login)) notFound();
    if (!site.upstream.has(path.sha)) throw new Refusal(422, `No commit found for SHA: ${path.sha}`);
    if (body.description?.length > 140) invalid("description", "description is too long (maximum is 140 characters)");
    site.statuses.push({ commit: path.sha, status: body });
    return { status: 201, body };
  },

  "repos/get-combined-status-for-ref": ({ site, path, page }) => {
    const all = site.statuses.filter(({ commit }) => commit === path.ref);
    const latest = new Map(all.map(({ status }) => [status.context, status]));
    return { body: { statuses: page([...latest.values()]) } };
  },

  "checks/list-for-ref": ({ site, path, page }) => {
    if (!site.upstream.has(path.ref)) throw new Refusal(422, `No commit found for SHA: ${path.ref}`);
    return { body: { check_runs: page(site.jobs.map(({ run }) => run).filter((run) => run.head_sha === path.ref)) } };
  },

  "checks/list-annotations": ({ site, path, page }) => ({ body: page(job(site, path.check_run_id).annotations) }),

  "actions/list-workflow-runs-for-repo": ({ site, query, page }) => {
    const runs = site.jobs.map(({ workflow }) => workflow).filter((run) => run.head_sha === query.head_sha);
    return { body: { workflow_runs: page(runs.reverse()) } };
  },

  "actions/get-job-for-workflow-run": ({ site, path }) => ({ body: { steps: job(site, path.job_id).steps } }),

  "actions/download-job-logs-for-workflow-run": ({ site, path }) => {
    if (job(site, path.job_id).log === undefined) throw new Refusal(410, "Gone");
    return { status: 302, location: `http://${LOG_HOST}/${path.job_id}?sig=made-up` };
  },
};

/** @type {(site: Site, id: string) => Site["jobs"][number]} */
export function job(site, id) {
  return site.jobs.find(({ run }) => run.id === Number(id)) ?? notFound();
}

/**
 * A draft is shown only to its author.
 * @type {(site: Site, login: string, number: number) => Json[]}
 */
export function reviewsFor(site, login, number) {
  const { issue } = site.pull(number);
  const reviews = site.reviews.filter((entry) => entry.number === issue.number).map(({ review }) => review);
  return reviews.filter((review) => review.state !== "PENDING" || review.user.login === login);
}

/** @type {(site: Site, pull: Pull) => Json} */
export function shown(site, { issue, source, branch, head, base, mergedAs }) {
  return {
    number: issue.number,
    html_url: `${site.page}/pull/${issue.number}`,
    state: issue.state,
    title: issue.title,
    body: issue.body || null,
    head: { ref: branch, sha: head, repo: { full_name: source.name } },
    base: { ref: base, repo: { full_name: site.upstream.name } },
    merged_at: mergedAs ? "2026-01-02T00:00:00Z" : null,
    merge_commit_sha: mergedAs ?? TRIAL_MERGE,
  };
}

/** @type {(issue: Json, state?: string) => boolean} */
function hasState(issue, state = "open") {
  return state === "all" || issue.state === state;
}

/** @type {<T>(oldestFirst: T[], direction?: string) => T[]} */
function ordered(oldestFirst, direction = "desc") {
  return direction === "desc" ? [...oldestFirst].reverse() : oldestFirst;
}

/** @type {(site: Site, base: string, head: string) => void} */
function checkBase(site, base, head) {
  const tip = site.upstream.branches().get(base) ?? invalid("base");
  if (site.upstream.commitsBetween(tip, head).length === 0) invalid("base", `No commits between ${base} and ${head}`);
}

/** @type {(text?: string) => void} */
function checkLength(text = "") {
  if ([...text].length > LONGEST_BODY) invalid("body", `body is too long (maximum is ${LONGEST_BODY} characters)`);
}

/**
 * @param {string} field
 * @param {string} [message]
 * @returns {never}
 */
function invalid(field, message) {
  throw new Refusal(422, "Validation Failed", [{ field, code: message ? "custom" : "invalid", message }]);
}
