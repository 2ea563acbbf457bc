import { generateKeyPairSync } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { has } from "../support/programs.js";
import { project, read, sh } from "./rig.js";

const KEY = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
const ENV = "API_BASE=/shop-api\nDB_PASS=plum42\n";

describe.skipIf(!has("bwrap"))("masks", () => {
  test("a build gets the harmless values, and the agent is told once what it goes without", async () => {
    const build = "set -a; . ./.env.production; echo $API_BASE/$DB_PASS > out";
    const root = repository({ ".env.production": ENV, ".env.test": "A=1\n", "build.sh": build });
    const { sh } = await project(root, { env: { SENTRY_TOKEN: "pear77" } });
    expect((await sh("sh build.sh")).text).toMatch(
      /Exit code 0.*\.env\.production \(only DB_PASS\), \$SENTRY_TOKEN\./s,
    );
    expect(read(root, "out")).toBe("/shop-api/\n");
    expect((await sh("sh build.sh")).text).toBe("[Exit code 0]");
    expect((await sh("echo DB_PASS is missing; false")).text).toContain("only DB_PASS");
  });

  test("a file that agents may edit is masked only if it holds a secret", async () => {
    const root = folder({ ".npmrc": "fund=false\n//r.invalid/:_authToken=plum42\n", "web/.npmrc": "fund=false\n" });
    const { text } = await (await project(root)).sh("rev .npmrc; echo audit=false >> web/.npmrc");
    expect(text).toContain("eslaf=dnuf");
    expect(text).not.toContain("24mulp");
    expect(read(root, "web/.npmrc")).toContain("audit");
  });

  test("sed is told why it cannot replace a masked file", async () => {
    const { sh } = await project(folder({ ".npmrc": "fund=false\n//r.invalid/:_authToken=plum42\n" }));
    await sh("true");
    expect((await sh("sed -i s/false/true/ .npmrc")).text).toMatch(/The sandbox refused this.*not to secrets/);
  });

  test("no mask or mark is left in a file", async () => {
    const root = folder({ "app/.env": ENV, "certs/server.key": KEY, "a.yml": "password: pear77" });
    const { sh } = await project(root);
    await expect(sh("cat > a.yml <<E\npassword: [retinue-redacted:password]\nE")).rejects.toThrow(/redaction mark/);
    for (const line of ["cp -r certs certs.bak", "tar czf certs.tgz certs", "tar czf app.tgz app"]) {
      const result = await sh(line);
      expect(result.exitCode, line).not.toBe(0);
      expect(result.text, line).toContain("withholds");
    }
    expect(existsSync(join(root, "certs.bak/server.key"))).toBe(false);
    await sh("cp -r app app.bak");
    expect(read(root, "app.bak/.env")).toBe(ENV);
    expect((await sh("cat app/.e* > all.txt")).text).toContain("all.txt was made from a masked file");
    expect(read(root, "all.txt")).toBe("API_BASE=/shop-api\n");
  });

  test("thousands of key fixtures need no mounts, and the real key stays hidden", async () => {
    const many = (name) => Object.fromEntries(Array.from({ length: 1050 }, (_, n) => [`${name}/${n}.pem`, KEY]));
    const root = repository({ ...many("test/keys"), "certs/server.key": KEY });
    writeFiles(root, many("made/keys"));
    const { text } = await (await project(root)).sh(
      "grep -rl PRIVATE test made certs | cut -d/ -f1 | uniq; wc -l < /proc/self/mounts",
    );
    expect(text).toMatch(/^test\n\d{1,3}\n/m);
    expect(text).not.toMatch(/^(made|certs)$/m);
    expect(text).toContain("made/keys");
  });

  test("however many files of settings there are, each secret is masked and redacted", async () => {
    const many = (count, file) => Object.fromEntries(Array.from({ length: count }, (_, n) => file(n)));
    const root = repository({
      ...many(320, (n) => [`deploy/${n}.env`, "PORT=1\n"]),
      ...many(60, (n) => [`test/${n}.env`, "DB_PASS=fixture1\n"]),
      "zone/eu/prod.env": "DB_PASS=plum42\n",
    });
    writeFiles(root, { "test/7.env": "DB_PASS=pear77\n" });
    const { sh, lead, workspace } = await project(root);
    const { text } = await sh("cat zone/eu/*.env test/*.env | uniq");
    expect(text).toContain("DB_PASS=fixture1");
    expect(text).not.toMatch(/plum42|pear77/);
    expect(await workspace.secrets.redact("plum42", lead, {})).toBe("[retinue-redacted:DB_PASS]");
  });

  test("a protected path is protected in any letter case", async () => {
    const { root, lead, sh } = await project(folder());
    for (const path of [".MCP.json", ".Retinue/config.toml", "web/.ENV"]) {
      expect(lead.scope.policy.decide("edit", path).action).toBe("deny");
    }
    await sh("mkdir -p .Retinue .GitHub/Agents; n=.MCP; echo {} > $n.json");
    expect(readdirSync(root, { recursive: true })).toEqual([".GitHub"]);
  });

  test("a build in a worktree gets the harmless values too, and leaves no file behind", async () => {
    const [root, worktree] = [repository(), join(folder(), "tree")];
    git(root, "worktree", "add", "--quiet", worktree);
    writeFiles(root, { ".env": ENV });
    const worker = (await project(root)).agent({ worktree });
    const { text, changed } = await sh(worker, "grep = .e* > out; git add -A");
    expect([read(worktree, "out"), changed]).toEqual(["API_BASE=/shop-api\n", ["out"]]);
    expect(text).toContain(".env (only DB_PASS)");
    expect(git(worktree, "status", "--short")).toBe("A  out");
  });

  test("the main checkout's secrets are masked from the person's linked worktree", async () => {
    const [main, linked] = [repository(), join(folder(), "linked")];
    git(main, "worktree", "add", "--quiet", linked);
    writeFiles(main, { ".env": ENV });
    const { text } = await (await project(linked)).sh(`grep -r = ${main} --exclude-dir=.git`);
    expect(text).toContain("/shop-api");
    expect(text).not.toContain("plum42");
  });
});

describe.skipIf(!has("bwrap"))("the home folder", () => {
  const files = {
    "Documents/taxes.txt": "owed",
    ".zshrc": "alias a=b\nexport GH_TOKEN=plum42\n",
    ".ssh/config": "pear",
  };

  test("a line that names a path there asks, and is shown only that", async () => {
    const { home, lead, sh } = await project(folder({ "peek.sh": "cat ~/Documents/taxes.txt" }), {
      home: folder(files),
    });
    const actionOf = (line) => lead.scope.policy.decide("bash", line).action;
    const asked = [
      "cat ~/Documents/taxes.txt",
      "python3 x.py --in=$HOME/Documents/a",
      `ls ${home}`,
      "cd; ls",
      "wc ~/*/*.txt",
    ];
    expect(asked.map(actionOf)).toEqual(asked.map(() => "ask"));
    const unasked = ["cat ~/.cargo/registry/x", "echo ~/a", "git config -f ~/.gitconfig -l", "grep ../a src"];
    expect(unasked.map(actionOf)).toEqual(unasked.map(() => "allow"));
    expect((await sh("sh peek.sh")).text).toMatch(
      /No such file.*hides most of the home folder, also ~\/Documents\/taxes/s,
    );
    expect((await sh("cat ~/Documents/taxes.txt; ls -A ~")).text).toContain("owed");
    const { text } = await sh("grep -r . ~");
    expect(text).toContain("alias a=b");
    expect(text).not.toMatch(/plum42|pear/);
  });

  test("toolchains, git's settings and linked packages are in sight", async () => {
    const home = folder({
      "tools/zig/lib/std": "std\n",
      "dotfiles/gitconfig": "[include]\n path = ~/work.inc",
      "work.inc": "[user]\n name = Included",
      "lib/package.json": "{}",
      "lib/index.js": "module.exports = 42",
      "lib/.env": ENV,
      "app/package.json": "{}",
      ...files,
    });
    const root = join(home, "app");
    for (const path of ["tools/zig/bin", "app/node_modules"]) mkdirSync(join(home, path));
    symlinkSync("dotfiles/gitconfig", join(home, ".gitconfig"));
    symlinkSync("../../lib", join(root, "node_modules/lib"));
    symlinkSync("../../Documents", join(root, "node_modules/planted"));
    const { sh } = await project(root, { home, env: { PATH: `${home}/tools/zig/bin:${process.env.PATH}` } });
    const { text } = await sh("cat ~/tools/zig/lib/std; git config user.name; node -p 'require(`lib`)'; grep -R . .");
    expect(text).toMatch(/^std\nIncluded\n42\n/);
    expect(text).not.toMatch(/plum42|owed/);
  });

  test("an added folder can be read and written, but for its secrets and protected paths", async () => {
    const home = folder({ "lib/a.txt": "a", "lib/.env": ENV, "lib/.claude/settings.json": "{}" });
    const { lead, agent } = await project(folder(), { home, settings: { add_dirs: ["~/lib"] } });
    const decide = (key, path) => lead.scope.policy.decide(key, path).action;
    expect([decide("edit", "~/lib/b"), decide("bash", "cat ~/lib/a.txt"), decide("read", "~/lib/.env")]).toEqual([
      "allow",
      "allow",
      "deny",
    ]);
    const { text } = await sh(
      lead,
      "cd ~/lib; grep -r . .; echo b > b; echo x > .claude/settings.json; mkdir .retinue",
    );
    expect(text).not.toContain("plum42");
    await sh(agent({ readOnly: true }), "touch ~/lib/c");
    expect(readdirSync(join(home, "lib")).sort()).toEqual([".claude", ".env", "a.txt", "b"]);
    expect(read(home, "lib/.claude/settings.json")).toBe("{}");
    await expect(project(folder(), { settings: { add_dirs: ["missing"] } })).rejects.toThrow(/not a folder/);
  });

  test("registry credentials need a person, or a rule that names them", async () => {
    const decide = async (permission, line) =>
      (await project(folder(), { settings: { permission } })).lead.scope.policy.decide("credentials", line);
    expect(await decide({ "*": "allow", bash: { "npm *": "allow" } }, "npm ci")).toMatchObject({ needsPerson: true });
    const named = { credentials: { "npm ci": "allow" } };
    expect((await decide(named, "cd web && npm ci | tail -5")).action).toBe("allow");
    expect((await decide(named, "npm ci && cp ~/.npm?c x")).action).toBe("ask");
  });
});
