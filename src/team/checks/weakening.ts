// A check proves less if the agent changed what it runs. This only points that out: such a change may be the task.
import { basename, relative, resolve } from "node:path";
import { oneLine } from "../../base/text.js";
import { contentIn } from "../../changes/landing.js";
import type { Content } from "../../changes/versions.js";
import type { FileChange } from "../../changes/worktree-state.js";
import type { Place } from "../../policy/rules.js";

const MOST_NAMED = 10;

const TEST_FILE =
  /(?:^|\/)(?:tests?|specs?|__tests__|__snapshots__|testdata|e2e)\/|(?:^|[/._-])(?:tests?|spec)\.\w+$|(?:^|\/)test[_-][^/]*$|[a-z](?:Tests?|Spec)\.\w+$/;

const PACKAGE_RUNNER = /\b(?:npm|pnpm|yarn|bun|npx)\b/;

/** Programs, and the files that tell each what to run. */
const RUNNER_FILES: [program: RegExp, file: RegExp][] = [
  [/\bmake\b/, /^(?:GNU)?makefile$|\.mk$/i],
  [/\bjust\b/, /^\.?justfile$/i],
  [/\brake\b|\brspec\b/, /^(?:Rakefile|\.rspec)$/],
  [/\b(?:pytest|tox|nox)\b/, /^(?:conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|setup\.cfg|pyproject\.toml)$/],
  [/\b(?:vitest|jest|mocha|playwright)\b/, /^(?:(?:vite|vitest|jest|playwright)\.config|\.mocharc)\./],
  [/\btsc\b/, /^tsconfig.*\.json$/],
  [/\b(?:eslint|biome)\b/, /^(?:eslint\.config\.|\.eslintrc|biome\.json)/],
  [/\bcargo\b/, /^Cargo\.toml$/],
  [/\b(?:gradlew?|mvnw?)\b/, /^(?:build\.gradle|pom\.xml)/],
  [PACKAGE_RUNNER, /^\.npmrc$/],
];

const wordsOf = (line: string): string[] => line.split(/[\s;&|()<>"'=]+/).filter(Boolean);

function scriptsOf(manifest: Content | undefined): Record<string, unknown> {
  try {
    return { ...JSON.parse(new TextDecoder().decode(manifest?.bytes)).scripts };
  } catch {
    return {};
  }
}

/** The names of the package scripts that a line runs, directly or through each other. */
function scriptsRunBy(line: string, scripts: Record<string, unknown>): string[] {
  const names = new Set<string>();
  const lines = [line];
  for (const next of lines) {
    for (const word of PACKAGE_RUNNER.test(next) ? wordsOf(next) : []) {
      for (const name of [word, `pre${word}`, `post${word}`]) {
        if (!Object.hasOwn(scripts, name) || names.has(name)) continue;
        names.add(name);
        lines.push(String(scripts[name]));
      }
    }
  }
  return [...names];
}

/** Sentences on the changes to what `commands` run, and to tests that existed before. */
export function weakenings(commands: string[], changes: FileChange[], { root, cwd }: Place): string[] {
  const line = commands.join("\n");
  const folders = [cwd, root, ...wordsOf(line).map((word) => resolve(cwd, word))];
  const manifests = new Set(folders.map((folder) => relative(root, resolve(folder, "package.json"))));
  const changedScripts = new Set<string>();
  const lines = [line];
  for (const name of manifests) {
    const now = scriptsOf(contentIn(root, name));
    const change = changes.find((change) => change.name === name);
    const before = change ? scriptsOf(change.base) : now;
    const run = scriptsRunBy(line, { ...before, ...now });
    lines.push(...run.flatMap((script) => [before[script], now[script]].map(String)));
    if (run.some((script) => before[script] !== now[script])) changedScripts.add(name);
  }
  const all = lines.join("\n");
  const named = new Set(wordsOf(all).flatMap((word) => [cwd, root].map((from) => relative(root, resolve(from, word)))));
  const isScript = ({ name }: FileChange): boolean =>
    changedScripts.has(name) ||
    named.has(name) ||
    RUNNER_FILES.some(([program, file]) => program.test(all) && file.test(basename(name)));
  const tests = changes.filter(({ name, base }) => base && TEST_FILE.test(name));
  const sentence = (what: string, found: FileChange[]): string[] => {
    const names = found.slice(0, MOST_NAMED).map(({ name }) => JSON.stringify(oneLine(name, 200)));
    const more = found.length > MOST_NAMED ? `, and ${found.length - MOST_NAMED} more` : "";
    return found.length > 0 ? [`${what}: ${names.join(", ")}${more}.`] : [];
  };
  return [
    ...sentence(
      "It changed the check's script, or a file that the check names",
      changes.filter((change) => isScript(change) && !tests.includes(change)),
    ),
    ...sentence(
      "It changed existing tests",
      tests.filter(({ result }) => result),
    ),
    ...sentence(
      "It deleted existing tests",
      tests.filter(({ result }) => !result),
    ),
  ];
}
