import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { shell, workspaceAt } from "../workspace/setup.js";

function redactorOf(root, env = {}, options = {}) {
  const who = workspaceAt(root).agent("run/lead", options);
  return (text) => who.workspace.secrets.redact(text, who, env);
}

test("passwords are hidden wherever they appear, and plain settings stay", () => {
  const file = "DB_PASS=plum42\nPORT=3000\nDEBUG=true\nHOST=localhost\nAUTH_ENABLED=true\nKEY_FILE=/etc/app/key\n";
  const redact = redactorOf(folder({ ".env": file }));
  expect(redact(file)).toBe(file.replace("plum42", "[retinue-redacted:DB_PASS]"));
  expect(redact("login failed for plum42 on localhost:3000")).not.toContain("plum42");
});

test.each([
  [".env", "\ufeffDB_PASS=plum42\r\nPORT=1\r\n"],
  [".env", 'export DB_PASSWORD = "plum42" # the test database'],
  [".env", "# OLD_TOKEN='plum42'"],
  [".env", "db_pass=plum42#comment"],
  [".env", "A=1\rDB_PASS=plum42\rB=2"],
  [".env", 'A="unclosed\nDB_PASS=plum42\nB="x"'],
  [".env", 'API_SECRET="first line\nplum42"'],
  [".env", "DATABASE_URL=postgres://app:plum42@db:5432/app"],
  [".env", "REDIS=redis://:plum%342@cache"],
  [".env", "DSN=Server=db;User=app;Password=plum42;"],
  [".env", "HOOK=https://example.invalid/in?token=plum42&v=1"],
  ["services/api/.env.production", "stripeApiKey=plum42"],
  [".netrc", "machine example.invalid login me password plum42"],
  [".pgpass", "db:5432:*:app:plum42"],
  [".git-credentials", "https://me:plum42@example.invalid"],
  ["config/master.key", "plum42\n"],
  ["vault/app.yaml", "db:\n  password: plum42\n"],
  ["vault/app.json", '{"db":{"user":"app","password":"plum42"}}'],
  ["vault/app.json", '{"port":1,"password":"plum42"}'],
])("a password is found in %s: %j", (path, content) => {
  const redact = redactorOf(folder({ [path]: content }), {}, { permission: { read: { "vault/**": "deny" } } });
  expect(redact("saw plum42.")).toMatch(/^saw \[retinue-redacted:[\w.]+\]\.$/);
});

test("a random-looking value is a secret under any name", () => {
  const redact = redactorOf(folder({ ".env": "STRIPE=zq_9f8A7b6C5d4E3f2G1h0Jk\nBUCKET=company-assets-production-eu" }));
  expect(redact("zq_9f8A7b6C5d4E3f2G1h0Jk company-assets-production-eu")).toBe(
    "[retinue-redacted:STRIPE] company-assets-production-eu",
  );
});

test("a password that is a common word is hidden only where it is given as the password", () => {
  const redact = redactorOf(folder({ ".env": "DB_PASS=postgres\nADMIN_PASSWORD=password\napi_key=secret\n" }));
  const source = 'import postgres from "postgres";\nconst password = form.password;\napi_key = secret\n';
  expect(redact(source)).toBe(source);
  for (const line of ["+DB_PASS=postgres", '"DB_PASS": "postgres"', "DB_PASS: postgres", "pg://app:postgres@db"]) {
    expect(redact(line)).toBe(line.replace("postgres", "[retinue-redacted:DB_PASS]"));
  }
});

test("the environment's keys are hidden, and its ordinary variables are not", () => {
  const plain = {
    PWD: "/home/me/app",
    SSH_AUTH_SOCK: "/run/agent.1",
    PORT: "3000",
    MAX_TOKENS: "100000",
    GIT_AUTHOR_NAME: "Me Too",
  };
  const redact = redactorOf(folder(), { ...plain, OPENAI_API_KEY: "sk-test-123", PROXY: "http://me:pear77@proxy" });
  expect(redact("sk-test-123 pear77")).toBe("[retinue-redacted:OPENAI_API_KEY] [retinue-redacted:PROXY]");
  expect(redact(JSON.stringify(plain))).toBe(JSON.stringify(plain));
});

test("a private key is hidden in any text, line by line, and a known one even without its header", () => {
  const pem = () =>
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
  const [known, unknown] = [pem(), pem()];
  const redact = redactorOf(folder({ "tls/server.key": known }));
  for (const text of [unknown, unknown.replace(/^/gm, "12\t+"), JSON.stringify(unknown)]) {
    const redacted = redact(text);
    for (const line of unknown.split("\n").slice(1, -2)) expect(redacted).not.toContain(line);
    expect(redacted.split("\n")).toHaveLength(text.split("\n").length);
  }
  expect(redact(known.split("\n")[2])).toBe("[retinue-redacted:server.key]");
  const source = 'if (pem.startsWith("-----BEGIN PRIVATE KEY-----")) return parse(pem);';
  expect(redact(source)).toBe(source);
});

test("new and changed secrets are hidden at once, and old ones stay hidden", async () => {
  const root = folder({ ".env": "DB_PASS=plum42", "api/a": "" });
  const who = workspaceAt(root).agent();
  const redact = () => who.workspace.secrets.redact("plum42 pear77 lime19", who, {});
  expect(redact()).toContain("pear77 lime19");
  writeFiles(root, { ".env": "DB_PASS=pear77" });
  expect(redact()).not.toMatch(/plum42|pear77/);
  await who.run("echo TOKEN=lime19 > api/.env");
  expect(redact()).not.toContain("lime19");
});

test("a password that is only in git's history is hidden", async () => {
  const root = repository({ "api/.env": "DB_PASS=plum42\n", ".env.example": "API_KEY=fill-in-2\n" });
  await shell(root, "git rm -q api/.env; git commit -qm 'Drop the secret'");
  const log = await redactorOf(root)(git(root, "log", "--patch"));
  expect(log).toContain("-DB_PASS=[retinue-redacted:DB_PASS]");
  expect(log).toContain("+API_KEY=fill-in-2");
});

test("a file that the user allows, or that merely lies outside `reads`, gives no secrets", () => {
  const root = folder({
    ".env.test": "DB_PASS=plum42",
    "web/a.json": '{"key":"row-17"}',
    "web/.env": "DB_PASS=pear77",
  });
  expect(redactorOf(root, {}, { permission: { read: { ".env.test": "allow" } } })("plum42")).toBe("plum42");
  expect(redactorOf(root, {}, { reads: [join(root, "api")] })("row-17 pear77")).toBe(
    "row-17 [retinue-redacted:DB_PASS]",
  );
});

test("a lock file, a Python environment and certificates that are denied give no secrets", () => {
  const [hash, certificate] = ["sha512-9f8A7b6C5d4E3f2G1h0Jk9f8A7b", "MIIB4jCC1a2b3c4d5e6f7g8h"];
  const root = folder({
    "package-lock.json": JSON.stringify({ cookie: "0.6.0", integrity: hash }),
    ".env/pyvenv.cfg": "",
    ".env/lib/settings.json": '{"key": "row-17"}',
    "site.pem": `-----BEGIN CERTIFICATE-----\n${certificate}\n-----END CERTIFICATE-----\n`,
  });
  const text = `0.6.0 ${hash} row-17 ${certificate}`;
  expect(redactorOf(root, {}, { permission: { read: { "package-lock.json": "deny" } } })(text)).toBe(text);
});

test("a large denied folder does not crowd out a secret file", () => {
  const data = Object.fromEntries(Array.from({ length: 400 }, (_, index) => [`data/${index}.json`, "{}"]));
  const root = folder({ ...data, "services/api/.env": "DB_PASS=plum42" });
  expect(redactorOf(root, {}, { permission: { read: { "data/**": "deny" } } })("plum42")).not.toBe("plum42");
});

test("thousands of secrets are all hidden", () => {
  const values = Array.from({ length: 5000 }, (_, index) => `v${(index * 2654435761).toString(36)}-${index}!`);
  const redact = redactorOf(folder({ ".env": values.map((value, index) => `TOKEN_${index}=${value}`).join("\n") }));
  expect(redact(values.join(" "))).not.toContain("!");
});

test("an agent in a worktree is not shown the checkout's secrets", () => {
  const checkout = folder({ ".env": "DB_PASS=plum42" });
  expect(redactorOf(checkout, {}, { at: folder(), checkout })("plum42")).toBe("[retinue-redacted:DB_PASS]");
});

test("whatever its characters, a password is gone, the mark is recognised, and a second pass changes nothing", () => {
  const password = fc.stringMatching(/^[!-~]{4,20}$/).map((middle) => `Q7${middle}z!`);
  const who = workspaceAt(folder()).agent();
  const { secrets } = who.workspace;
  fc.assert(
    fc.property(password, fc.string(), (value, around) => {
      const env = { DB_PASS: value };
      const redacted = secrets.redact(`${around}${value}${around}`, who, env);
      expect(redacted).not.toContain(value);
      expect([secrets.holdsRedaction(redacted), secrets.holdsRedaction(around)]).toEqual([true, false]);
      expect(secrets.redact(redacted, who, env)).toBe(redacted);
    }),
  );
});
