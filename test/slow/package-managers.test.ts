import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fill, toCopy } from "../../src/changes/worktree-fill.js";
import { project, sh } from "../sandbox/rig.js";
import { folder, git, repository } from "../support/files.js";
import { certificate, crate, LOGIN, PASSWORD, pom, registry } from "./registry.js";
import { environmentFor, hasToolchains } from "./toolchains.js";

const npmrc = (url) => ({ ".npmrc": `registry=${url}/\n${url.slice(5)}/:_authToken=${PASSWORD}\n` });
const withLogin = (url) => url.replace("//", `//me:${PASSWORD}@`);
const NODE = { "package.json": '{"name": "app"}', ".gitignore": "node_modules\n.yarn\n.pnp.*" };

const go = (home) => ({
  kind: "go",
  // Go sends credentials only over HTTPS.
  needsTls: true,
  home,
  files: () => ({ "go.mod": "module app\n" }),
  add: (name) => `go get example.invalid/${name}@v1.0.0`,
  use: (name) => `go build example.invalid/${name}`,
});

/** `add` installs a package into the project, and `use` passes only where it is installed. */
const MANAGERS = {
  npm: {
    kind: "npm",
    home: npmrc,
    files: () => NODE,
    add: (name) => `npm install ${name}`,
    use: (name) => `node -p 'require("${name}")'`,
  },
  pnpm: {
    kind: "npm",
    home: npmrc,
    files: () => ({
      ...NODE,
      "pnpm-workspace.yaml": "packages: [web]",
      "web/package.json": JSON.stringify({ name: "web", scripts: { test: "node -e 'require(process.env.WANTED)'" } }),
    }),
    add: (name) => `cd web && pnpm add ${name}`,
    use: (name) => `WANTED=${name} pnpm -r test`,
  },
  yarn: {
    kind: "npm",
    home: (url) => ({
      ".yarnrc.yml": `npmRegistryServer: ${url}\nnpmAlwaysAuth: true\nnpmAuthToken: ${PASSWORD}\nunsafeHttpWhitelist: [127.0.0.1]\n`,
    }),
    files: () => ({ ...NODE, "yarn.lock": "" }),
    add: (name) => `yarn add ${name}`,
    use: (name) => `yarn node -p 'require("${name}")'`,
  },
  pip: {
    kind: "python",
    home: (url) => ({ ".config/pip/pip.conf": `[global]\nindex-url = ${withLogin(url)}\n` }),
    files: () => ({ ".gitignore": ".venv" }),
    first: "python3 -m venv .venv",
    add: (name) => `.venv/bin/pip install ${name}`,
    use: (name) => `.venv/bin/python -Bc 'import ${name}'`,
  },
  uv: {
    kind: "python",
    home: () => ({ ".netrc": `machine 127.0.0.1 login me password ${PASSWORD}\n` }),
    files: (url) => ({
      "pyproject.toml": `[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n[[tool.uv.index]]\nurl = "${url}"\ndefault = true\n`,
      ".gitignore": ".venv",
    }),
    add: (name) => `uv add ${name}`,
    use: (name) => `uv run --offline python -Bc 'import ${name}'`,
  },
  cargo: {
    kind: "cargo",
    home: (url) => ({
      ".cargo/config.toml": `[registries.own]\nindex = "sparse+${url}/"\ncredential-provider = "cargo:token"\n`,
      ".cargo/credentials.toml": `[registries.own]\ntoken = "${PASSWORD}"\n`,
    }),
    files: () => ({ "Cargo.toml": crate("app"), "src/lib.rs": "", ".gitignore": "target" }),
    add: (name) => `cargo add --registry own ${name} && cargo fetch`,
    use: (name) => `cargo check --offline -p ${name}`,
  },
  "go, with .netrc": go((url) => ({
    ".config/go/env": `GOPROXY=${url}\n`,
    ".netrc": `machine ${new URL(url).host} login me password ${PASSWORD}\n`,
  })),
  "go, with a password in its proxy's address": go((url) => ({ ".config/go/env": `GOPROXY=${withLogin(url)}\n` })),
  maven: {
    kind: "maven",
    home: (url) => ({
      ".m2/settings.xml": `<settings><servers><server><id>own</id><username>me</username><password>${PASSWORD}</password></server></servers>
        <mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror></mirrors></settings>`,
    }),
    // A parent is fetched with no plugin, and every plugin would come from the internet.
    files: () =>
      Object.fromEntries(
        ["one", "two"].map((name) => [
          `${name}.xml`,
          pom(
            "app",
            `<parent><groupId>demo</groupId><artifactId>${name}</artifactId><version>1.0</version><relativePath/></parent>`,
          ),
        ]),
      ),
    add: (name) => `mvn -B -U -f ${name}.xml validate`,
    use: (name) => `mvn -B -o -f ${name}.xml validate`,
  },
  gradle: {
    kind: "maven",
    home: () => ({ ".gradle/gradle.properties": `ownUsername=me\nownPassword=${PASSWORD}\norg.gradle.daemon=false\n` }),
    files: (url) => ({
      "settings.gradle": "",
      "build.gradle": `repositories { maven { url = "${url}"; allowInsecureProtocol = true
          credentials { username = findProperty("ownUsername"); password = findProperty("ownPassword") ?: "" } } }
        configurations { lib }
        dependencies { lib "demo:\${property("wanted")}:1.0@jar" }
        tasks.register("fetch") { def files = configurations.lib; doLast { println files.singleFile.bytes.length } }`,
      ".gitignore": ".gradle\nbuild",
    }),
    add: (name) => `gradle -q fetch -Pwanted=${name}`,
    use: (name) => `gradle -q --offline fetch -Pwanted=${name}`,
  },
};

const filesIn = (home) =>
  readdirSync(home, { recursive: true, withFileTypes: true })
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !path.includes("/.retinue") && statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) => `${path} ${statSync(path).mtimeMs}`);

describe.skipIf(!hasToolchains)("package managers", () => {
  test.for(Object.keys(MANAGERS))("%s", { timeout: 600_000 }, async (name) => {
    const { kind, needsTls, first, add, use, ...made } = MANAGERS[name];
    const tls = needsTls && certificate();
    const url = await registry(kind, tls);
    const home = folder({ ...made.home(url), ...(tls && { "certs/company.pem": tls.cert }) });
    const { root, lead, agent, workspace } = await project(repository(made.files(url)), {
      home,
      env: { ...environmentFor(home), ...(tls && { SSL_CERT_FILE: join(home, "certs/company.pem") }) },
    });
    const run = async (who, line, options) => {
      const result = await sh(who, line, options);
      expect(await workspace.secrets.redact(result.text, who, who.env)).not.toMatch(new RegExp(`${PASSWORD}|${LOGIN}`));
      return result;
    };
    const passes = async (...call) => expect((await run(...call)).text, call[1]).toContain("[Exit code 0");
    const asPerson = (line) => passes(lead, line, { outside_sandbox: true });
    const online = { network: true, credentials: true };

    await asPerson([first ?? ":", add("one")].join(" && "));
    const before = filesIn(home);
    await passes(lead, use("one"));

    const worktree = join(folder(), "tree");
    git(root, "worktree", "add", "-q", "--detach", "--no-checkout", worktree);
    await fill(workspace, worktree, "HEAD", toCopy(workspace, worktree, "HEAD"));
    const worker = agent({ worktree });
    const checkout = filesIn(root);
    if (name !== "gradle") await passes(worker, use("one"));
    expect((await run(worker, add("two"), { network: true })).text).toMatch(/Exit code [1-9].*credentials: true/s);
    await passes(worker, add("two"), online);
    if (name !== "gradle") await passes(worker, use("two"));
    expect(filesIn(root)).toEqual(checkout);

    await passes(lead, add("two"), online);
    expect(filesIn(home)).toEqual(before);
    // What the agent installed is sound for the person, who carries on from it.
    await asPerson(name === "gradle" ? add("two") : `(${add("one")}) && (${add("two")}) && ${use("two")}`);
  });

  test.for(["pnpm", "uv"])(
    "an edit to what %s installed leaves the person's store alone",
    { timeout: 120_000 },
    async (name) => {
      const { kind, add, use, ...made } = MANAGERS[name];
      const url = await registry(kind);
      const home = folder(made.home(url));
      const { root, lead } = await project(repository(made.files(url)), { home, env: environmentFor(home) });
      const passes = async (line, options) =>
        expect((await sh(lead, line, options)).text, line).toContain("[Exit code 0");
      const installed = name === "uv" ? ".venv -name '*.py'" : "node_modules -name '*.js'";
      const linked = () => execSync(`find ${installed} -type f -links +1`, { cwd: root, encoding: "utf8" });

      for (const wanted of ["one", "two"]) {
        await passes(add(wanted), { outside_sandbox: true });
        expect(linked()).toContain(wanted);
        const before = filesIn(home);
        await passes(`for file in $(find ${installed} -type f); do echo >> "$file"; done`);
        expect([linked(), filesIn(home)]).toEqual(["", before]);
        await passes(use(wanted));
      }
    },
  );
});
