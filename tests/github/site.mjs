// What the stand-in knows. Records have the fields that GitHub's answers have.

import { Repository } from "./repository.mjs";

/** @typedef {import("./description.mjs").Json} Json */
/** @typedef {{issue: Json, source: Repository, branch: string, head: string, base: string, mergedAs?: string}} Pull */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {Json[]} [errors]
   */
  constructor(status, message, errors) {
    super(message);
    this.status = status;
    this.errors = errors;
  }
}

export class Site {
  /** @param {string} folder of the upstream repository */
  constructor(folder) {
    this.upstream = new Repository("acme/app", folder);
    this.repositories = [this.upstream];
    this.page = `http://github.localhost/${this.upstream.name}`;
    /** @type {Record<string, string>} */
    this.permissions = { tester: "write", maintainer: "admin" };
    this.largestPage = 100;
    // Ids have outgrown 32 bits on GitHub.
    this.lastId = 5_000_000_000;
    /** @type {Json[]} */
    this.issues = [];
    /** @type {Pull[]} */
    this.pulls = [];
    /** @type {{number: number, comment: Json}[]} */
    this.conversation = [];
    /** @type {{number: number, comment: Json}[]} */
    this.lineComments = [];
    /** @type {{number: number, review: Json}[]} */
    this.reviews = [];
    /** @type {Set<number>} */
    this.resolvedThreads = new Set();
    /** @type {{commit: string, status: Json}[]} */
    this.statuses = [];
    /** @type {{run: Json, workflow: Json, annotations: Json[], steps: Json[], log?: string}[]} */
    this.jobs = [];
  }

  /** @type {(login: string) => boolean} */
  mayPush(login) {
    return ["admin", "write"].includes(this.permissions[login]);
  }

  /**
   * Everyone is a member of the organization, which gives no right to push.
   * @type {(login: string, body: string, number: number) => Json}
   */
  writing(login, body, number) {
    const id = ++this.lastId;
    const user = { login, type: login.endsWith("[bot]") ? "Bot" : "User" };
    return { id, user, body, author_association: "MEMBER", html_url: `${this.page}/issues/${number}#${id}` };
  }

  /** Each record is a second later than the one before. */
  now() {
    return new Date(Date.UTC(2026, 0, 1, 0, 0, this.lastId % 1e6)).toISOString().replace(".000", "");
  }

  /** @type {(login: string, title: string, body: string, labels: string[]) => Json} */
  addIssue(login, title, body, labels) {
    const number = this.issues.length + 1;
    const issue = { ...this.writing(login, body, number), number, title, state: "open" };
    this.issues.push({ ...issue, html_url: `${this.page}/issues/${number}`, labels: labels.map((name) => ({ name })) });
    return this.issues[number - 1];
  }

  /** @type {(number: number, login: string, body: string) => Json} */
  addComment(number, login, body) {
    const comment = { ...this.writing(login, body, this.issue(number).number), created_at: this.now() };
    this.conversation.push({ number, comment });
    return comment;
  }

  /** @type {(number: number, login: string, state: string, body: string) => Json} */
  addReview(number, login, state, body) {
    const written = this.writing(login, body, this.pull(number).issue.number);
    const review = { ...written, state, submitted_at: state === "PENDING" ? undefined : this.now() };
    this.reviews.push({ number, review });
    return review;
  }

  /** @type {(number: number, review: Json, fields: Json) => Json} */
  addLineComment(number, review, fields) {
    const written = this.writing(review.user.login, fields.body, number);
    const comment = { ...fields, ...written, pull_request_review_id: review.id, created_at: this.now() };
    this.lineComments.push({ number, comment });
    return comment;
  }

  /** @type {(number: number) => Json} */
  issue(number) {
    return this.issues[number - 1] ?? notFound();
  }

  /** @type {(number: number) => Pull} */
  pull(number) {
    return this.pulls.find((pull) => pull.issue.number === number) ?? notFound();
  }

  openPulls() {
    return this.pulls.filter((pull) => pull.issue.state === "open");
  }

  /** Takes in what was pushed. A pull request that loses either of its branches is closed. */
  followPushes() {
    const branches = new Map(this.repositories.map((repository) => [repository, repository.branches()]));
    for (const pull of this.openPulls()) {
      const head = branches.get(pull.source)?.get(pull.branch);
      if (head === undefined || !branches.get(this.upstream)?.has(pull.base)) {
        pull.issue.state = "closed";
      } else if (head !== pull.head) {
        pull.head = head;
        this.upstream.git("fetch", "--quiet", pull.source.folder, `+${head}:refs/pull/${pull.issue.number}/head`);
      }
    }
  }

  /**
   * Words such as "Closes #1" count only for a merge into the default branch.
   * @type {(pull: Pull, method: string) => void}
   */
  merge(pull, method) {
    const { number, title, body, state } = pull.issue;
    if (state !== "open") throw new Error(`#${number} is not open`);
    pull.mergedAs = this.upstream.merge({ method, branch: pull.base, head: pull.head, title: `${title} (#${number})` });
    pull.issue.state = "closed";
    if (pull.base !== "main") return;
    for (const [, closed] of body.matchAll(/\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)/gi)) {
      this.issue(Number(closed)).state = "closed";
    }
  }
}

/** @returns {never} */
export function notFound() {
  throw new Refusal(404, "Not Found");
}
