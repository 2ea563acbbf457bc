// Commits and tags are signed outside the sandbox, so no command gets near the person's key or agent.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { withHome } from "../../base/paths.js";
import type { Environment } from "../../config/settings.js";
import type { Git, GitSetting } from "../../files/git.js";
import type { Place } from "../../policy/rules.js";
import { openProxy, type ProxyAnswer, type ProxyProgram } from "../proxy-program.js";

const GIT_OBJECT = /^(tree [\da-f]{40,64}\n(parent .*\n)*author |object [\da-f]{40,64}\ntype \w+\ntag )/;

/** Time for the person to answer a prompt of their key's agent. */
const TIMEOUT_MS = 120_000;

interface Signer {
  git: Git;
  place: Place;
  env: Environment;
  scratch: string;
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
async function sign(payload: string, signer: Signer): Promise<ProxyAnswer> {
  const { git, place, scratch } = signer;
  if (!GIT_OBJECT.test(payload)) throw new Error("Retinue signs only commits and tags.");
  const query = ["config", "-z", "--get-regexp", "^(gpg|user)\\."];
  const fields = await git.fields(place.root, query, { accepts: (code) => code <= 1 });
  const settings = new Map(fields.map((field) => field.split("\n") as [string, string]));
  const format = settings.get("gpg.format") ?? "openpgp";
  const usual = { ssh: "ssh-keygen", x509: "gpgsm" }[format] ?? settings.get("gpg.program") ?? "gpg";
  const program = withHome(settings.get(`gpg.${format}.program`) ?? usual, place.home);
  const key = settings.get("user.signingkey");
  if (format !== "ssh") {
    const who = key ?? `${settings.get("user.name")} <${settings.get("user.email")}>`;
    return run(program, ["--status-fd=2", "-bsau", who], payload, signer);
  }
  if (!key) throw new Error("Signing with SSH needs user.signingkey in git's settings.");
  const folder = mkdtempSync(join(scratch, "signing-"));
  try {
    const [data, literal] = [join(folder, "data"), /^(?:key::|(?=ssh-))(.*)/.exec(key)?.[1]];
    const keyFile = literal ? join(folder, "key.pub") : resolve(place.root, withHome(key, place.home));
    if (literal) writeFileSync(keyFile, literal);
    writeFileSync(data, payload, "latin1");
    const signed = await run(program, ["-Y", "sign", "-n", "git", "-f", keyFile, data], "", signer);
    if (signed.code !== 0) return signed;
    // Git takes the stand-in for gpg, and stores whatever signature it gives.
    return { code: 0, stdout: readFileSync(`${data}.sig`), stderr: "\n[GNUPG:] SIG_CREATED \n" };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function openSigning(signer: Signer): ProxyProgram & { settings: GitSetting[] } {
  const verifies = 'case " $* " in *" --verify "*) exec gpg "$@";; esac';
  const proxy = openProxy(signer.scratch, "sign", verifies, ({ input }) => sign(input, signer));
  const program = join(proxy.folder, "sign");
  const settings: GitSetting[] = [
    ["gpg.format", "openpgp"],
    ["gpg.program", program],
    ["gpg.openpgp.program", program],
  ];
  return { ...proxy, settings };
}
