// History holds every file, so an agent with `reads` cannot be shown it. Retinue answers its git commands instead,
// for the paths that it may read.
import { relative, resolve } from "node:path";
import { isInside } from "../../base/paths.js";
import type { Git } from "../../files/git.js";
import type { Scope } from "../../policy/scope.js";
import { SECRET_NAMES } from "../../policy/secrets.js";
import { openProxy, type ProxyAnswer, type ProxyProgram, type ProxyRequest } from "../proxy-program.js";

const WITH_PATHS = /^(diff|log|show|status|ls-files|blame)$/;
const WITHOUT_PATHS = /^(rev-parse|merge-base|branch)$/;

/** None of these shows another path, or reads or writes a file. */
const HARMLESS =
  /^(-[pswbuz]|-sb|-\d+|-[nU]\d+|-L[\d,+]+|--(stat|shortstat|numstat|summary|name-only|name-status|patch|no-patch|cached|staged|merge-base|oneline|graph|decorate|reverse|all|no-merges|first-parent|no-color|no-ext-diff|short|branch|porcelain|abbrev-ref|abbrev-commit|show-current|show-toplevel|word-diff|check|exit-code|quiet)|--(format|pretty|date|since|until|author|grep|max-count|unified|diff-filter|stat|color|porcelain)=.*)$/;

async function answer(
  { cwd, args: written }: ProxyRequest,
  git: Git,
  scope: Scope,
  masked: string[],
): Promise<ProxyAnswer> {
  const { root, reads = [] } = scope;
  const readable = reads.filter((path) => isInside(root, path));
  const shown = readable.map((path) => relative(root, path) || ".").join(", ");
  const refuse = (what: string) =>
    new Error(
      `This agent may read only ${shown}, so ${what} is not available. ` +
        "git diff, log, show, status, blame and ls-files work, for those paths.",
    );
  const [name = "", ...args] = written
    .filter((word) => word !== "--no-pager")
    .flatMap((word, at, all) =>
      word === "-n" || word === "-L" ? [] : /^-[nL]$/.test(all[at - 1] ?? "") ? all[at - 1] + word : word,
    );
  if (!WITH_PATHS.test(name) && !WITHOUT_PATHS.test(name)) throw refuse(`git ${name}`);
  const isCommit = async (revision: string) =>
    !/[:{]/.test(revision.replace(/@\{[\w-]+\}/g, "")) &&
    (
      await git.run(root, ["rev-parse", "-q", "--verify", "--end-of-options", `${revision || "HEAD"}^{commit}`], {
        accepts: () => true,
      })
    ).code === 0;

  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const [passed, named] = [[] as string[], args.slice(end + 1)];
  let showsFile = false;
  for (const word of args.slice(0, end)) {
    const [, revision, file] = (name === "show" && /^([^:-][^:]*):(.+)$/.exec(word)) || [];
    if (word.startsWith("-")) {
      if (!HARMLESS.test(word)) throw refuse(`git ${name} ${word}`);
      passed.push(word);
    } else if (revision && file) {
      const path = resolve(file.startsWith(".") ? cwd : root, file);
      if (scope.policy.decide("read", path).action !== "allow" || !(await isCommit(revision))) throw refuse(word);
      passed.push(`${revision}:${relative(root, path)}`);
      showsFile = true;
    } else if (name === "branch") throw refuse("changing branches");
    else if (
      word !== ".." &&
      (
        await Promise.all(
          word
            .replace(/^\^/, "")
            .split(/\.{2,3}/)
            .map(isCommit),
        )
      ).every(Boolean)
    ) {
      passed.push(word);
    } else named.push(word);
  }
  const paths = (named.length > 0 ? named.map((path) => resolve(cwd, path)) : [root]).flatMap((path) =>
    readable.some((read) => isInside(read, path)) ? path : readable.filter((read) => isInside(path, read)),
  );
  // With no path, git would take all of them.
  if (paths.length === 0) throw refuse(named.join(", ") || "git");
  if (name === "blame" && paths.some((path) => scope.policy.decide("read", path).action !== "allow"))
    throw refuse("that");
  const names = paths.map((path) => relative(root, path) || ".");
  const pathspecs = [
    ...names.map((name) => `:(literal)${name}`),
    ...masked.map((path) => `:(exclude,literal)${relative(root, path)}`),
    ...SECRET_NAMES.map((name) => `:(exclude,glob,icase)**/${name}`),
  ];
  const limit = WITH_PATHS.test(name) ? ["--", ...(name === "blame" ? names : pathspecs)] : [];
  const { code, stdout } = await git.run(root, [name, ...passed, ...limit], {
    settings: [
      ["log.follow", "false"],
      ["core.quotepath", "false"],
    ],
    accepts: (code) => code <= 1,
  });
  return {
    code,
    stdout,
    stderr: limit.length > 0 && !showsFile ? `(git shows only ${shown}, which this agent may read)\n` : "",
  };
}

export const openLimitedGit = (git: Git, scope: Scope, scratch: string, masked: string[]): ProxyProgram =>
  openProxy(scratch, "git", "exec </dev/null", (request) => answer(request, git, scope, masked));
