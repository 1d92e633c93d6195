// What a test can do as the people, the runners and the operators of GitHub.

import { Repository } from "./repository.mjs";
import { shown } from "./rest.mjs";

/** @typedef {import("./description.mjs").Json} Json */

/** @type {Record<string, (site: import("./site.mjs").Site, given: Json) => unknown>} */
export const controls = {
  issue: (site, { user, title, body, labels = [] }) => site.addIssue(user, title, body, labels).number,

  comment: (site, { number, user, body }) => site.addComment(number, user, body).id,

  /** Gives the ids of its comments on lines. Each is outdated, so it has only its original line. */
  review: (site, { number, user, state = "COMMENTED", body = "", comments = [] }) => {
    const review = site.addReview(number, user, state, body);
    return /** @type {Json[]} */ (comments).map(({ line, ...fields }) => {
      const place = { original_line: line, side: "RIGHT", diff_hunk: "@@ -0,0 +1 @@\n+x" };
      return site.addLineComment(number, review, { ...place, ...fields }).id;
    });
  },

  resolve: (site, { thread }) => site.resolvedThreads.add(thread).size,

  /** One run of a workflow with one job. With no `log`, its log has expired. */
  job: (site, { branch, workflow = "ci.yml", conclusion, log, annotations = [], started = true }) => {
    const commit = site.upstream.git("rev-parse", branch);
    const suite = ++site.lastId;
    const ended = { status: "completed", conclusion };
    site.jobs.push({
      run: {
        ...ended,
        id: ++site.lastId,
        name: "test",
        head_sha: commit,
        check_suite: { id: suite },
        app: { slug: "github-actions" },
        output: { annotations_count: annotations.length },
      },
      workflow: { ...ended, check_suite_id: suite, head_sha: commit, path: `.github/workflows/${workflow}` },
      steps: started ? [{ ...ended, name: "Run the tests" }] : [],
      annotations,
      log,
    });
  },

  status: (site, { branch, ...status }) => site.statuses.push({ commit: site.upstream.git("rev-parse", branch), status }),

  /** With `deletes`, the branch goes, and what was stacked on it moves to its base. */
  merge: (site, { number, method, deletes = false }) => {
    const merged = site.pull(number);
    site.merge(merged, method);
    if (deletes) {
      for (const pull of site.openPulls()) {
        if (pull.base === merged.branch) pull.base = merged.base;
      }
      merged.source.git("update-ref", "-d", `refs/heads/${merged.branch}`);
    }
    return merged.mergedAs;
  },

  close: (site, { number }) => {
    site.issue(number).state = "closed";
  },

  /** From here on, the tester may push only to the fork. */
  fork: (site, { folder }) => {
    site.repositories.push(new Repository("tester/app", folder));
    site.permissions.tester = "read";
  },

  pages: (site, { size }) => {
    site.largestPage = size;
  },

  look: (site) => ({
    pulls: site.pulls.map((pull) => shown(site, pull)),
    issues: site.issues,
    conversation: site.conversation.map(({ comment }) => comment),
    line_comments: site.lineComments.map(({ comment }) => comment),
    statuses: site.statuses,
  }),
};
