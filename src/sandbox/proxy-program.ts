// Lets a stand-in program in the sandbox have Retinue do one narrow job outside it.
import {
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  watch,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { messageOf } from "../base/errors.js";
import { quoted } from "../base/shell-quote.js";
import type { Mount } from "./backend.js";

export interface ProxyRequest {
  cwd: string;
  args: string[];
  input: string;
}

export interface ProxyAnswer {
  code: number;
  stdout: string | Buffer;
  stderr: string;
}

export interface ProxyProgram {
  /** Holds the stand-in, and nothing else that can be run. */
  folder: string;
  mounts: Mount[];
  close(): void | Promise<void>;
}

const MOST_REQUEST_BYTES = 2 ** 22;

function requestAt(path: string): ProxyRequest {
  // The command can put anything there.
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > MOST_REQUEST_BYTES) throw new Error("The request is too large.");
    const [cwd = "", ...args] = readFileSync(fd, "latin1").split("\0");
    const input = args.pop() ?? "";
    const decoded = (text: string) => Buffer.from(text, "latin1").toString();
    return { cwd: decoded(cwd), args: args.map(decoded), input };
  } finally {
    closeSync(fd);
  }
}

/**
 * Makes the program `name`. It runs `prelude`, and passes on its folder, its arguments and its input (as Latin-1).
 * Answers lie in a folder that the command cannot write, so none is written through a link of its making.
 */
export function openProxy(
  scratch: string,
  name: string,
  prelude: string,
  answer: (request: ProxyRequest) => Promise<ProxyAnswer>,
): ProxyProgram {
  const folder = mkdtempSync(join(scratch, "proxy-"));
  const requests = join(folder, "requests");
  mkdirSync(requests);
  const script = `#!/bin/sh
${prelude}
request=$(mktemp ${quoted(requests)}/XXXXXXXX) || exit
{ printf '%s\\0' "$PWD" "$@"; cat; } >"$request" && mv "$request" "$request.sent" || exit
answer=${quoted(folder)}/"\${request##*/}.sent"
until [ -e "$answer.code" ]; do sleep 0.01; done
cat "$answer.out"; cat "$answer.err" >&2; exit "$(cat "$answer.code")"
`;
  writeFileSync(join(folder, name), script, { mode: 0o755 });
  const taken = new Set<string>();
  const serve = async (id: string) => {
    const { code, stdout, stderr } = await (async () => answer(requestAt(join(requests, id))))().catch((error) => ({
      code: 128,
      stdout: "",
      stderr: `${messageOf(error)}\n`,
    }));
    const at = join(folder, id);
    writeFileSync(`${at}.out`, stdout);
    writeFileSync(`${at}.err`, stderr);
    writeFileSync(`${at}.new`, String(code));
    renameSync(`${at}.new`, `${at}.code`);
  };
  let queue = Promise.resolve();
  const watcher = watch(requests, { persistent: false }, () => {
    // It fails only once the command is gone.
    queue = queue
      .then(async () => {
        for (const id of readdirSync(requests).filter((id) => /^\w+\.sent$/.test(id) && !taken.has(id))) {
          taken.add(id);
          await serve(id);
        }
      })
      .catch(() => {});
  }).on("error", () => {});
  return {
    folder,
    mounts: [
      { access: "read", path: folder },
      { access: "write", path: requests },
    ],
    close() {
      watcher.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
