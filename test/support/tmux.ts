import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, vi } from "vitest";
import { folder } from "./files.js";
import { CLI, harness, shareCompiled } from "./harness.js";

/** Runs the CLI, says how it ended and whether the terminal's modes are as they were, and stays. */
const WRAPPER = `before=$(stty -g); trap : INT; "$@"; code=$?
[ "$(stty -g)" = "$before" ] && modes=restored || modes=changed
echo "[exit $code, modes $modes]"; exec cat`;

const PATIENCE = { timeout: 30_000, interval: 15 };

/** Empty once the process has ended. */
function procFile(path) {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

/** One word of a tmux command. */
const quoted = (word) =>
  word === ";"
    ? word
    : `"${word.replace(/[\p{Cc}"\\$~]/gu, (sign) => `\\${sign.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;

/** Starts a server. Commands go through one client in control mode, since a process for each look costs more than the CLI. */
function tmuxServer(env, ...first) {
  const own = folder({
    "tmux.conf": "set -g status off\nset -g history-limit 50000\nset -g escape-time 0\nset -g destroy-unattached on\n",
  });
  const client = spawn("tmux", ["-u", "-S", join(own, "socket"), "-f", join(own, "tmux.conf"), "-C", ...first], {
    env,
  });
  const waiting = [];
  const answer = () => new Promise((resolve, reject) => waiting.push({ resolve, reject }));
  let block = null;
  createInterface(client.stdout).on("line", (line) => {
    if (!block) block = line.startsWith("%begin") && { id: line.slice("%begin".length), text: "" };
    else if (line === `%end${block.id}` || line === `%error${block.id}`) {
      const { resolve, reject } = waiting.shift();
      if (line.startsWith("%end")) resolve(block.text);
      else reject(new Error(block.text));
      block = null;
    } else block.text += `${line}\n`;
  });
  const gone = new Promise((resolve) => client.on("close", resolve));
  client.stdin.on("error", () => {});
  const started = answer();
  async function tmux(...words) {
    await started;
    client.stdin.write(`${words.map(quoted).join(" ")}\n`);
    const answers = Promise.all(["", ...words.filter((word) => word === ";")].map(answer));
    return (await Promise.race([answers, gone.then(() => [])])).join("");
  }
  return tmux;
}

/** `command` in a real terminal, on a tmux server of its own that ends with the test. */
export async function inTmux(command, { cwd, env, columns = 80, rows = 24 }) {
  const size = ["-x", `${columns}`, "-y", `${rows}`];
  const tmux = tmuxServer(env, "new-session", "-f", "no-output,ignore-size", ...size, "-c", cwd, ...command);
  const shell = (await tmux("display-message", "-p", "#{pane_pid}")).trim();
  const children = () => (procFile(`${shell}/task/${shell}/children`).match(/\d+/g) ?? []).map(Number);
  onTestFinished(async () => {
    const running = children();
    await tmux("kill-server");
    // The CLI closes its run when the terminal hangs up, and must be done before its folders are removed.
    await vi.waitUntil(() => !running.some((pid) => procFile(`${pid}/cmdline`)), PATIENCE);
  });

  const screen = () => tmux("capture-pane", "-p");
  const everything = () => tmux("capture-pane", "-p", "-S", "-");
  const until = (read, check) =>
    vi.waitFor(async () => {
      const text = await read();
      check(text);
      return text;
    }, PATIENCE);
  const type = (text) => tmux("send-keys", "-l", "--", text);
  /** Keys by tmux's names, such as `Enter`, `C-c` and `Up`. */
  const press = (...keys) => tmux("send-keys", ...keys);
  return {
    tmux,
    /** The processes that the command has started. */
    children,
    screen,
    /** The scrollback and the screen. */
    everything,
    type,
    press,
    /** Each of these waits, and gives the text that it saw. */
    shows: (wanted) => until(screen, (text) => expect(text).toMatch(wanted)),
    hides: (unwanted) => until(screen, (text) => expect(text).not.toMatch(unwanted)),
    printed: (wanted) => until(everything, (text) => expect(text).toMatch(wanted)),
    /** Wait for its effect before typing more: lines that Retinue reads at once count as a paste. */
    send: (text) => tmux("send-keys", "-l", "--", text, ";", "send-keys", "Enter"),
    async paste(text) {
      await tmux("load-buffer", join(folder({ pasted: text }), "pasted"));
      await tmux("paste-buffer", "-p");
    },
    resize: (width, height) => tmux("resize-window", "-x", `${width}`, "-y", `${height}`),
    /** A format of tmux's, such as `#{cursor_x}`. */
    state: async (format) => (await tmux("display-message", "-p", format)).trim(),
  };
}

/** As `harness`, with `retinue` open in `term` and ready. `start` opens it again. */
export async function conversation(scripts, { args = [], columns, rows, ready = "›", ...options } = {}) {
  const rig = await harness(scripts, options);
  shareCompiled(rig.home);
  async function start(...given) {
    const command = ["sh", "-c", WRAPPER, "sh", process.execPath, CLI, ...given];
    const term = await inTmux(command, { cwd: rig.root, env: rig.env, columns, rows });
    await term.shows(ready);
    return term;
  }
  return { ...rig, term: await start(...args), start };
}
