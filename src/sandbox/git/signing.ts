// Commits and tags are signed and verified outside the sandbox, so no command gets near the person's key or agent.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf } from "../../base/errors.js";
import { withHome } from "../../base/paths.js";
import { oneLine } from "../../base/text.js";
import type { Environment } from "../../config/settings.js";
import type { Git, GitSetting } from "../../files/git.js";
import type { Place } from "../../policy/rules.js";
import { openProxy, type ProxyAnswer, type ProxyProgram, type ProxyRequest } from "../proxy-program.js";

const GIT_OBJECT = /^(tree [\da-f]{40,64}\n(parent .*\n)*author |object [\da-f]{40,64}\ntype \w+\ntag )/;

/** Time for the person to answer a prompt of their key's agent. */
const TIMEOUT_MS = 120_000;

interface Signer {
  git: Git;
  place: Place;
  env: Environment;
  scratch: string;
  /** Otherwise it only verifies. */
  maySign: boolean;
  /** Older versions of git do not pass the reason on. */
  onFailure(reason: string): void;
}

function run(program: string, args: string[], input: string, { env, place }: Signer): Promise<ProxyAnswer> {
  return new Promise((resolve) => {
    const child = execFile(program, args, { cwd: place.home, env, timeout: TIMEOUT_MS }, (error, stdout, stderr) =>
      resolve({ code: error ? 1 : 0, stdout, stderr: stderr || (error?.message ?? "") }),
    );
    child.stdin?.on("error", () => {}).end(input, "latin1");
  });
}

/** The program and the key come from the person's settings, never from the request. */
async function settingsOf({ git, place }: Signer) {
  const query = ["config", "-z", "--get-regexp", "^(gpg|user)\\."];
  const fields = await git.fields(place.root, query, { accepts: (code) => code <= 1 });
  const settings = new Map(fields.map((field) => field.split("\n") as [string, string]));
  const programFor = (format: string) => {
    const usual = { ssh: "ssh-keygen", x509: "gpgsm" }[format] ?? settings.get("gpg.program") ?? "gpg";
    return withHome(settings.get(`gpg.${format}.program`) ?? usual, place.home);
  };
  return { settings, programFor };
}

async function inFolder<T>(scratch: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(scratch, "signing-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Only OpenPGP signatures come here: those of SSH need no keyring. */
async function verify(signature: string, payload: string, signer: Signer): Promise<ProxyAnswer> {
  const { programFor } = await settingsOf(signer);
  return inFolder(signer.scratch, (folder) => {
    const file = join(folder, "signature");
    writeFileSync(file, signature);
    // A command without the network must not reach a key server this way.
    const options = ["--no-auto-key-retrieve", "--keyid-format=long", "--status-fd=1"];
    return run(programFor("openpgp"), [...options, "--verify", file, "-"], payload, signer);
  });
}

async function sign({ args, input: payload }: ProxyRequest, signer: Signer): Promise<ProxyAnswer> {
  const { place, scratch } = signer;
  if (!signer.maySign || !GIT_OBJECT.test(payload)) throw new Error("Retinue signs only commits and tags.");
  const { settings, programFor } = await settingsOf(signer);
  const format = settings.get("gpg.format") ?? "openpgp";
  const program = programFor(format);
  const key = settings.get("user.signingkey");
  // Git names the committer where no key is set.
  if (key ? args.at(-1) !== key : !args.at(-1)?.endsWith(">")) {
    throw new Error("Retinue signs only with the key in git's settings. For another, ask for outside_sandbox: true.");
  }
  if (format !== "ssh") {
    const who = key ?? `${settings.get("user.name")} <${settings.get("user.email")}>`;
    return run(program, ["--status-fd=2", "-bsau", who], payload, signer);
  }
  if (!key) throw new Error("Signing with SSH needs user.signingkey in git's settings.");
  return inFolder(scratch, async (folder) => {
    const [data, literal] = [join(folder, "data"), /^(?:key::|(?=ssh-))(.*)/.exec(key)?.[1]];
    const keyFile = literal ? join(folder, "key.pub") : resolve(place.root, withHome(key, place.home));
    if (literal) writeFileSync(keyFile, literal);
    writeFileSync(data, payload, "latin1");
    const signed = await run(program, ["-Y", "sign", "-n", "git", "-f", keyFile, data], "", signer);
    if (signed.code !== 0) return signed;
    // Git takes the stand-in for gpg, and stores whatever signature it gives.
    return { code: 0, stdout: readFileSync(`${data}.sig`), stderr: "\n[GNUPG:] SIG_CREATED \n" };
  });
}

// The signature is in a file that only the command sees.
const SENDS_SIGNATURE = 'for word; do [ "$last" = --verify ] && set -- --verify "$(cat "$word")"; last=$word; done';

export function openSigning(signer: Signer): ProxyProgram & { settings: GitSetting[] } {
  const proxy = openProxy(signer.scratch, "sign", SENDS_SIGNATURE, async (request) => {
    const [first, signature = ""] = request.args;
    if (first === "--verify") return verify(signature, request.input, signer);
    const answer = await sign(request, signer).catch((error) => ({ code: 1, stdout: "", stderr: messageOf(error) }));
    if (answer.code !== 0) signer.onFailure(oneLine(answer.stderr.replace(/^\[GNUPG:\].*/gm, ""), 300));
    return answer;
  });
  const program = join(proxy.folder, "sign");
  const settings: GitSetting[] = [
    ["gpg.format", "openpgp"],
    ["gpg.program", program],
    ["gpg.openpgp.program", program],
  ];
  return { ...proxy, settings };
}
