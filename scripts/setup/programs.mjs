import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline/promises";
import { run, say } from "./run.mjs";

/** Where a program is on the PATH, if it is. */
export function pathOf(program) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

const isLinux = process.platform === "linux";

export const TO_RUN = isLinux ? ["git", "bwrap"] : ["git", "rg"];
export const TO_COMPILE = ["python3", "make", "g++"];
export const TO_TEST = [
  ...new Set([...TO_RUN, ...TO_COMPILE, "rg", "ffmpeg", "tmux", "redis-server", "cargo", "openssl", "jq"]),
  ...["gpg", "gpg-agent", "ssh-keygen"],
  ...(isLinux ? ["socat", "chromium"] : []),
];

/** The packages that are not named after their program. A manager's own `packages` take precedence. */
const PACKAGES = { bwrap: "bubblewrap", rg: "ripgrep", gpg: "gnupg", "gpg-agent": "gnupg", "ssh-keygen": "openssh" };

const MANAGERS = [
  {
    install: ["apt-get", "install", "-y", "-qq", "--no-install-recommends"],
    refresh: ["apt-get", "update", "-qq"],
    packages: { "ssh-keygen": "openssh-client" },
  },
  {
    install: ["dnf", "install", "-y"],
    packages: {
      "g++": "gcc-c++",
      "redis-server": "redis",
      ffmpeg: "ffmpeg-free",
      gpg: "gnupg2",
      "gpg-agent": "gnupg2",
    },
  },
  {
    install: ["pacman", "-S", "--needed", "--noconfirm"],
    packages: { "g++": "gcc", "redis-server": "valkey", python3: "python", cargo: "rust" },
  },
  { install: ["apk", "add"], packages: { "redis-server": "redis", "ssh-keygen": "openssh-keygen" } },
  { install: ["brew", "install"], packages: { "g++": "gcc", "redis-server": "redis", cargo: "rust" }, asUser: true },
];

async function agrees(question) {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on("SIGINT", () => process.exit(130));
  const ended = new Promise((resolve) => terminal.on("close", () => resolve("no")));
  const answer = await Promise.race([terminal.question(`retinue: ${question} [Y/n] `).catch(() => "no"), ended]);
  terminal.close();
  return /^(y|yes)?$/i.test(answer.trim());
}

/** Installs what is missing: at once as root, after asking at a terminal. Otherwise it names the command. */
export async function ensurePrograms(programs, consequence) {
  const missing = () => programs.filter((program) => !pathOf(program));
  if (missing().length === 0) return;
  say(`missing programs: ${missing().join(", ")}`);
  const manager = MANAGERS.find(({ install }) => pathOf(install[0]));
  if (!manager) return say(`install them with this system's package manager. Until then, ${consequence}.`);

  const names = { ...PACKAGES, ...manager.packages };
  const packages = () => [...new Set(missing().map((program) => names[program] ?? program))];
  const isRoot = process.getuid?.() === 0;
  const sudo = isRoot || manager.asUser ? [] : ["sudo"];
  const command = () => [...sudo, ...manager.install, ...packages()].join(" ");
  const canAsk = process.stdin.isTTY && process.stderr.isTTY && sudo.every(pathOf);
  if (isRoot || (canAsk && (await agrees(`run \`${command()}\`?`)))) {
    const attempt = (words) => {
      const [program, ...args] = [...sudo, ...words];
      return run(program, args, { DEBIAN_FRONTEND: "noninteractive" });
    };
    if (manager.refresh) attempt(manager.refresh);
    // One at a time, so that a package which this system lacks does not hold up the rest.
    for (const name of packages()) attempt([...manager.install, name]);
  }
  if (missing().length > 0) say(`to install them, run \`${command()}\`. Until then, ${consequence}.`);
}
