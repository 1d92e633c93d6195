// A real bare repository, and the three ways in which GitHub merges into it.

import { execFileSync, spawnSync } from "node:child_process";

export class Repository {
  /**
   * @param {string} name as `owner/name`
   * @param {string} folder
   */
  constructor(name, folder) {
    this.name = name;
    this.owner = name.split("/")[0];
    this.folder = folder;
  }

  /** @type {(...words: string[]) => string} */
  git(...words) {
    const env = { ...process.env, GIT_COMMITTER_NAME: "GitHub", GIT_COMMITTER_EMAIL: "noreply@github.localhost" };
    return execFileSync("git", ["--git-dir", this.folder, ...words], { encoding: "utf8", env }).trimEnd();
  }

  /** @returns {Map<string, string>} */
  branches() {
    const lines = this.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads").split("\n");
    return new Map(lines.map((line) => /** @type {[string, string]} */ (line.split(" "))));
  }

  /** @type {(commit: string) => boolean} */
  has(commit) {
    return spawnSync("git", ["--git-dir", this.folder, "cat-file", "-e", `${commit}^{commit}`]).status === 0;
  }

  /** @type {(base: string, head: string) => string[]} */
  commitsBetween(base, head) {
    return this.git("rev-list", "--reverse", "--no-merges", `${base}..${head}`).split("\n").filter(Boolean);
  }

  /**
   * A conflict throws. A squash has only the title as its message, and a rebase always makes new commits.
   * @param {{method: string, branch: string, head: string, title: string}} merge
   * @returns {string} the branch's new commit
   */
  merge({ method, branch, head, title }) {
    const base = this.git("rev-parse", `refs/heads/${branch}`);
    let result = base;
    if (method === "rebase") {
      for (const commit of this.commitsBetween(base, head)) {
        const tree = this.git("merge-tree", "--write-tree", `--merge-base=${commit}^`, result, commit);
        result = this.git("commit-tree", tree, "-p", result, "-m", this.git("log", "-1", "--format=%B", commit));
      }
    } else {
      const parents = method === "merge" ? ["-p", base, "-p", head] : ["-p", base];
      result = this.git("commit-tree", this.git("merge-tree", "--write-tree", base, head), ...parents, "-m", title);
    }
    this.git("update-ref", `refs/heads/${branch}`, result, base);
    return result;
  }
}
