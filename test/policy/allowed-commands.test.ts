import { describe, expect, test } from "vitest";
import { layer, layered, lines, run, user } from "./support.js";

describe("with a list of allowed commands", () => {
  const allowed = ["npm test *", "git diff *", "grep *", "head *", "find *", "make lint", "npx vitest *"];
  const policy = user({ bash: { "*": "ask", ...Object.fromEntries(allowed.map((each) => [each, "allow"])) } });

  test.each(
    lines(`
      cd web && npm test 2>&1 | head -20
      CI=1 npm test
      timeout 30 npm test
      git diff | grep "a|b"
      git -C web --no-pager diff $BASE
      /usr/bin/git diff
      bash -c 'make lint'
      npx vitest run
      find . -exec grep x {} +
      X=1; make lint
      set -euo pipefail; export CI=1; npm test || true
    `),
  )("%j runs with no prompt", (line) => expect(run(policy, line)).toBe("allow"));

  test.each(
    lines(`
      npm testing
      make lint clean
      make lint $X
      ./git diff
      /tmp/bin/git diff
      "npm test" x
      LD_PRELOAD=x.so npm test
      env PATH=. npm test
      PATH=. sh -c 'npm test'
      PATH=.; npm test
      export PATH=.; npm test
      git -c diff.x.textconv=true diff
      git --exec-path=. diff
      export $X; npm test
      export NODE_OPTIONS=$X; npm test
      set; npm test
      npm test || ./true
      true
      sudo npm test
      npm test $(whoami)
      find . -exec chmod 777 {} +
      npx vitest run; node x.js
    `),
  )("%j is not taken for one of them", (line) => expect(run(policy, line)).toBe("ask"));

  test("a line with one other command asks once, about that command", () => {
    expect(policy.decide("bash", "npm test && npm publish")).toMatchObject({
      action: "ask",
      part: "npm publish",
      patterns: ["npm publish *"],
    });
  });
});

describe("by default", () => {
  test.each(
    lines(`
      npm test
      npm run build && npm run lint
      npx tsc --noEmit
      yarn test
      cargo build --offline
      make -j4 test
      python3 -m pytest -q
      uv run pytest
      go test ./...
      rm build.log
      curl --version
      cat /etc/os-release
      git status && git diff --stat && git log --oneline | head
      git branch -a
      git branch --contains HEAD
      git stash list
      git clean -nd
      git remote -v
      git config user.name
      git tag -l "v*"
      constructor toString
      npm install --help
      f=$(mktemp); trap 'rm -f "$f"' EXIT; rm "$f.bak" 2>/dev/null
      cargo -q test update
      make -C deploy test
      wc -l < /proc/cpuinfo
      cat certs/server-ca.pem public.key
      node server.js & sleep 1; curl -s -H 'accept: text/plain' localhost:3000/health
      (npm start &) && wget -qO- "http://127.0.0.1:$PORT/"
    `),
  )("%j runs with no further rights", (line) => expect(user().decide("bash", line)).toEqual({ action: "allow" }));

  test.each(
    lines(`
      git add -A
      git branch topic
      git checkout -b topic
      git checkout main
      git switch topic
      git restore --staged a.ts
      git reset HEAD a.ts
      git mv a b
    `),
  )("%j runs and may write git's data", (line) => {
    expect(user().decide("bash", line)).toEqual({ action: "allow", needs: { gitWrite: true } });
  });

  const network = { network: true };
  const gitWrite = { gitWrite: true };
  test.each([
    ["curl -s https://example.com", /network/, network],
    ["git clone https://example.com/x", /network/, network],
    ["git fetch", /network/, { ...network, ...gitWrite }],
    ["git push", /pushes/, { ...network, ...gitWrite }],
    ["npm --prefix web ci", /installs/, network],
    ["yarn", /installs/, network],
    ["npx -y cowsay", /installs/, network],
    ["npm exec --yes cowsay", /installs/, network],
    ["yarn workspace web add react", /installs/, network],
    ["python3 -u -m pip install x", /installs/, network],
    ["pnpm -s add x", /installs/, network],
    ["bundle", /installs/, network],
    ["curl localhost:3000", /network.*background: true/, network],
    ["node server.js & curl localhost:3000 example.com", /network/, network],
    ["node server.js & curl http://localhost:1@example.com/", /network/, network],
    ['for f in *; do rm "$f"; done', /bulk/, undefined],
    ['ls | while read f; do rm "$f"; done', /bulk/, undefined],
    [`find . -exec sh -c 'rm "$1"' _ {} +`, /bulk/, undefined],
    ['rm "$dir"/*', /bulk/, undefined],
    ['rm "$@"', /bulk/, undefined],
    ['rm "$dir" -r', /bulk/, undefined],
    ["git rm -r src", /bulk/, gitWrite],
    [".venv/bin/python -m pip install x", /installs/, network],
    ["uv pip install x", /installs/, network],
    ["sudo apt-get -y install x", /installs/, network],
    ["npm run deploy:prod", /deploys/, network],
    ["make test deploy", /deploys/, network],
    ["bash scripts/deploy.sh", /deploys/, network],
    ["terraform apply", /deploys/, network],
    ["rm -rf build", /bulk/, undefined],
    ["rm *.log", /bulk/, undefined],
    ["find . -delete", /bulk/, undefined],
    ["find . | xargs rm", /bulk/, undefined],
    ['git commit -m "x"', /commits/, gitWrite],
    ["git stash", /other/, gitWrite],
    ["git stash pop", /other/, gitWrite],
    ["git reset --hard", /discard/, gitWrite],
    ["git reset HEAD~1 --har", /discard/, gitWrite],
    ["git reset $MODE", /discard/, gitWrite],
    ["git checkout -- .", /discard/, gitWrite],
    ["git checkout src", /git switch/, gitWrite],
    ["git restore a.ts", /discard/, gitWrite],
    ["git clean -fd", /discard/, gitWrite],
    ["git add . && git $X", /computed/, gitWrite],
    ["git branch -D topic", /discard/, gitWrite],
  ])("%j asks", (line, reason, needs) => {
    const verdict = user().decide("bash", line);
    expect(verdict).toMatchObject({ action: "ask", reason: expect.stringMatching(reason) });
    expect([verdict.needs, verdict.needsPerson]).toEqual([needs, undefined]);
  });
});

test.each([
  ["*", "git push", "ask"],
  ["git *", "git push", "ask"],
  ["git push *", "git -C web push origin", "allow"],
  ["git push origin main", "git push origin main", "allow"],
  ["git commit*", "git commit -m x", "allow"],
  ["git reset *", "git reset --hard", "ask"],
  ["git reset --hard *", "git reset --hard", "allow"],
  ["git checkout *", "git checkout .", "ask"],
  ["git checkout *", "git checkout topic", "allow"],
  ["rm *", "rm -rf build", "ask"],
  ["rm -rf build", "rm -rf build", "allow"],
  ["yarn *", "yarn add x", "ask"],
  ["curl https://example.com/*", "curl https://example.com/a", "allow"],
  ["python -m pip install *", "python -m pip install x", "allow"],
])("an allow of %j lifts a default only if it is as narrow: %j is %s", (pattern, line, action) => {
  expect(run(user({ bash: { [pattern]: "allow" } }), line)).toBe(action);
  expect(run(layered(layer({ bash: { [pattern]: "allow" } })), line)).toBe("ask");
});

describe("always", () => {
  const askAll = layer({ bash: "ask" });
  const approving = (patterns) =>
    layered(askAll, layer({ bash: Object.fromEntries(patterns.map((each) => [each, "allow"])) }, { approves: true }));

  test.each([
    ["git push origin main", ["git push *"]],
    ["npm ci && npm test | tail", ["npm ci *", "npm test *", "tail *"]],
    [`git commit -m "it's $(date)"`, ["date *", "git commit *"]],
    ["rm -rf 'my  build'", ["rm -rf my  build"]],
    ["rm a.log", ["rm a.log"]],
    ["git reset a.ts", ["git reset a.ts"]],
    ["npm run build", ["npm run build"]],
    ["./gradlew test", ["./gradlew test"]],
    ["python -c 'print(1)'", ["python -c print(1)"]],
    ["git fetch && node check.js", ["git fetch *", "node check.js *"]],
  ])("on %j allows %j, and the line then runs", (line, patterns) => {
    expect(layered(askAll).decide("bash", line).patterns).toEqual(patterns);
    expect(run(approving(patterns), line)).toBe("allow");
  });

  test("is not offered where a pattern would allow more than was shown", () => {
    expect(user().decide("bash", "rm -rf '*'").patterns).toBeUndefined();
    expect(user().decide("bash", "git push; rm -rf $DIR").patterns).toBeUndefined();
  });
});

describe("the network", () => {
  const policy = user({ bash: { "git fetch *": "allow", "npm ci *": "allow" } });

  test("does not pass unasked from an allowed command to others in its line", () => {
    expect(policy.decide("bash", "git fetch; python upload.py")).toMatchObject({
      action: "ask",
      part: "python upload.py",
    });
    expect(run(policy, "git fetch; ./cat x")).toBe("ask");
    expect(run(policy, "cd web && git fetch 2>&1 | tail; git status")).toBe("allow");
    expect(run(policy, "npm ci && npm test")).toBe("allow");
  });

  test("is asked for, unless a rule already grants it", () => {
    expect(policy.decide("network", "cd a && cargo build | tail")).toMatchObject({
      action: "ask",
      patterns: ["cargo build *"],
    });
    expect(policy.decide("network", "git fetch").action).toBe("allow");
    expect(user({ network: { "cargo *": "allow" } }).decide("network", "cd a && cargo build | tail").action).toBe(
      "allow",
    );
    expect(user({ "*": "allow" }).decide("network", "cargo build").action).toBe("ask");
  });

  test("has rules that also bind the commands that need it", () => {
    expect(run(user({ network: "deny", bash: { "npm ci": "allow" } }), "npm ci")).toBe("deny");
    expect(run(user({ network: "deny" }), "npm test")).toBe("allow");
    expect(["curl x", "git push"].map((line) => run(user({ network: "allow" }), line))).toEqual(["allow", "ask"]);
  });
});

test("leaving the sandbox always needs a person", () => {
  const policy = layered(layer({ outside_sandbox: "allow" }, { liftsDefaults: true, approves: true }));
  const { action, needsPerson, patterns } = policy.decide("outside_sandbox", "git push");
  expect([action, needsPerson, patterns]).toEqual(["ask", true, undefined]);
  expect(user({ outside_sandbox: { "ssh *": "deny" } }).decide("outside_sandbox", "ls; ssh x").action).toBe("deny");
});
