// `git dual install` wrote this file, and `git dual uninstall` removes it.
import { execFile } from "node:child_process";

const PROGRAM = "git-dual";

/** @typedef {{ reason?: string, hookSpecificOutput?: { additionalContext?: string } }} Reply */
/** @typedef {{ id: string, type: string, text?: string, synthetic?: boolean }} Part */

/**
 * A hook that fails must not stop the user's work, so any failure is an empty reply.
 * @param {Record<string, unknown>} event
 * @returns {Promise<Reply>}
 */
async function ask(event) {
  try {
    return JSON.parse(await run(event));
  } catch {
    return {};
  }
}

/**
 * @param {Record<string, unknown>} event
 * @returns {Promise<string>}
 */
function run(event) {
  return new Promise((resolve, reject) => {
    const child = execFile(PROGRAM, ["hook", "--host", "opencode"], { timeout: 20000 }, (error, output) => {
      if (error) reject(error);
      else resolve(output);
    });
    child.stdin?.on("error", reject);
    child.stdin?.end(JSON.stringify(event));
  });
}

/** @param {{ directory: string }} project */
export const GitDual = async ({ directory }) => ({
  /**
   * @param {{ sessionID: string }} input
   * @param {{ parts: Part[] }} output
   * @returns {Promise<void>}
   */
  "chat.message": async (input, output) => {
    const typed = output.parts.find((part) => part.type === "text" && !part.synthetic);
    if (!typed) return;
    const event = { hook_event_name: "UserPromptSubmit", session_id: input.sessionID, cwd: directory, prompt: typed.text };
    const text = (await ask(event)).hookSpecificOutput?.additionalContext;
    if (text) output.parts.push({ ...typed, id: `${typed.id}dual`, text, synthetic: true });
  },

  /**
   * @param {{ sessionID: string, tool: string }} input
   * @param {{ args: unknown }} output
   * @returns {Promise<void>}
   */
  "tool.execute.before": async (input, output) => {
    if (input.tool !== "read" && input.tool !== "bash") return;
    const call = { tool_name: input.tool, tool_input: output.args };
    const { reason } = await ask({ hook_event_name: "PreToolUse", session_id: input.sessionID, cwd: directory, ...call });
    if (reason) throw new Error(reason);
  },
});
