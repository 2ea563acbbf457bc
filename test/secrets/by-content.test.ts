import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { maskOf } from "../../src/secrets/mask.js";
import { Redactor } from "../../src/secrets/redactor.js";
import { withoutSecretShapes } from "../../src/secrets/shapes.js";
import { secretsOfFile } from "../../src/secrets/values.js";
import { folder, git, repository, writeFiles } from "../support/files.js";
import { workspaceAt } from "../workspace/setup.js";

function redactorOf(root, options = {}) {
  const who = workspaceAt(root).agent("run/lead", options);
  return (text, source) => who.workspace.secrets.redact(text, who, {}, source);
}

/** Made here, so that no scanner takes this file for a leak. */
const random = (length) => "q7Zr2mK9xT4b".repeat(8).slice(0, length);

test.each([
  `ghp_${random(36)}`,
  `github_pat_${random(60)}`,
  `glpat-${random(20)}`,
  `npm_${random(36)}`,
  `sk-ant-api03-${random(80)}`,
  `sk-${random(48)}`,
  `xoxb-1234567890-${random(24)}`,
  `AKIA${random(16).toUpperCase()}`,
  `AIza${random(35)}`,
  `sk_live_${random(24)}`,
  `eyJ${random(17)}.eyJ${random(30)}.${random(43)}`,
])("a token is hidden wherever it stands: %s", (token) => {
  const around = fc.stringMatching(/^[ -~\n]{0,40}$/);
  fc.assert(
    fc.property(around, fc.constantFrom(...` \n"=:/@`), around, (before, edge, after) => {
      const hidden = withoutSecretShapes(`${before}${edge}${token} ${after}`);
      expect(hidden).not.toContain(token.slice(-16));
      expect(withoutSecretShapes(hidden)).toBe(hidden);
    }),
    { numRuns: 30 },
  );
});

test.each([
  ["origin\thttps://me:plum42@example.invalid/a.git (fetch)", "plum42"],
  ["postgres://app:pl@um42@db/app", "um42"],
  [`https://${random(40)}@example.invalid/a.git`, random(40)],
  [`curl -H "Authorization: Bearer ${random(32)}"`, random(32)],
  [`aws_secret_access_key = ${random(19)}/${random(20)}`, random(19)],
  [`const apiKey = "${random(32)}";`, random(32)],
  [`http.extraheader=Authorization: Bearer ${random(12)}`, random(12)],
  [`https://${random(16)}@example.invalid/a.git`, random(16)],
  [`{host: db, password: ${random(16)}, port: 1}`, random(16)],
  [`notes.txt:DB_PASS=${random(12)}`, random(12)],
  [`define('DB_PASSWORD', 'a$b&${random(12)}');`, random(12)],
  [`<add key="ClearTextPassword" value="${random(12)}" />`, random(12)],
  [`std::string Client::apiKey = "${random(32)}";`, random(32)],
  [`notes.txt:3:secret:${random(32)}`, random(32)],
  [`"authorization": "/oauth/start?client_secret=${random(32)}"`, random(32)],
  [`password = "${random(24)}!a(b"`, random(24)],
  [`{"token":"${random(16)}:xxxxxxxx"}`, random(16)],
])("a credential is known by its place: %s", (text, secret) => {
  expect(withoutSecretShapes(text)).not.toContain(secret);
});

test("a quoted password is hidden to its end, whatever signs it holds", () => {
  const signs = fc.stringMatching(/^[;:()<>|=,[\]{}!@%^&*?+~-]{1,3}$/);
  const places = fc.constantFrom(`SECRET_KEY = '_'`, `{"password":"_","a":1}`, `"Server=db;Pwd=\\"_\\";Port=1"`);
  fc.assert(
    fc.property(signs, signs, places, (first, second, place) => {
      const text = place.replace(/(?<=["'])_/, () => `q7Z${first}r2mK9${second}xT4b`);
      expect(withoutSecretShapes(text).replace(/\[retinue-redacted:\w+\]/, "_")).toBe(place);
    }),
  );
});

test.each([
  "Password='plum42;pear77'",
  "Password={plum42;pear77}",
  'Password="plum42;pear77"',
  "Password='plum42''pear77'",
  "Password='a''plum42;pear77'",
  "Password={plum42;a}}pear77}",
  "Pwd=%40plum%21",
  "Pwd=plum/pear42",
  "Pwd=plum(2024)",
  "Pwd=plum42",
  "PWD=plum42",
  " Pwd=plum42",
  "Props='Uid=a;Password=plum42;'",
  "Props={Uid=a;Password=plum42;}",
])("no part of a connection string's %s is shown", async (setting) => {
  const value = `Server=db;${setting};`;
  const files = { ".env": `DB=${value}`, "appsettings.json": JSON.stringify({ Db: value }) };
  for (const [name, content] of Object.entries(files)) {
    expect(await redactorOf(folder({ [name]: content }))(content)).toMatch(/^(?!.*(plum|pear)).*Server=db; ?P/);
  }
  const who = workspaceAt(folder()).agent("run/lead");
  expect(await who.workspace.secrets.redact(value, who, { DB: value })).not.toMatch(/plum|pear/);
});

test("a mask withholds a connection string's Pwd that is a common word, and keeps the variable PWD", () => {
  expect(
    maskOf(".envrc", "DB=Server=db; Pwd=postgres\nFIRST=Pwd=plum42;Server=db\ncd a; PWD=/srv/app; X=1").withheld,
  ).toEqual(["DB", "FIRST"]);
});

test.each(["PWD=C:\\work", "PWD=%cd%", "pwd: build/x86_64", "pwd = sys.argv[1]"])("%s is no password", (line) => {
  expect(secretsOfFile("settings", line)).toEqual([]);
});

test.each([{}, { port: "1" }])("a quoted password at the end of a variable's JSON string is hidden", async (rest) => {
  const value = JSON.stringify({ db: 'Server=db;Password="plum42;pear77"', ...rest });
  const who = workspaceAt(folder()).agent("run/lead");
  expect(await who.workspace.secrets.redact(value, who, { APP: value })).toBe(
    value.replace("plum42;pear77", "[retinue-redacted:APP]"),
  );
});

test("a credential within another is hidden with it", () => {
  const text = `a secret="${random(12)};token=${random(12)};${random(12)}" b`;
  expect(withoutSecretShapes(text)).toBe('a secret="[retinue-redacted:secret]" b');
});

test("a value of 10 MB after a credential's name does not overflow the stack", () => {
  const text = `token="${"a".repeat(1e7)}"`;
  expect(withoutSecretShapes(text) === text).toBe(true);
  expect(withoutSecretShapes(`token=${random(12)}${"A_".repeat(5e6)}`).slice(0, 30)).toBe(
    "token=[retinue-redacted:token]",
  );
});

test("source, samples, hashes and lock files stay readable", () => {
  const texts = [
    readFileSync("package-lock.json", "utf8"),
    "postgres://user:password@host and https://$USER:$PASS@host and ssh://git@host:22/a and http://host:80/@scope",
    `commit 9f8a7b6c5d4e3f2a1b0c9f8a7b6c5d4e3f2a1b0c, cacheKey: "${random(32)}", ghp_${"x".repeat(36)}`,
    `arn:aws:secretsmanager:eu-west-1:1:secret:Shop-a1b2c3d4, "AWS::ApiGateway::ApiKey": "${random(16)}"`,
    `password: "\${DB1_PASS2WORD3X}", token = oauth2ClientToken, maxtoken=${random(12)}`,
    `url="?token="+e1(a2,b3)+t4+"&"; secret: "https://v1a2.b3c4.invalid/d5"; OLDPWD=/a1b2/c3d4/e5f6`,
    `secret: "arn:aws:secretsmanager:eu-west-1:123:secret:Shop-a1b2c3", TOKEN = "[A-Za-z0-9_]+[A-Z0-9a-z]*"`,
    `<a token='<%=oauth2token(s3v4)%>' @token="onOauth2Done(s3Id,v2x)">`,
    "const secret = secp256k1Key; sign({ secret: secp256k1Key, hash })",
    "const token = readBase64Url2Token3From4Header(request); task-runner-for-the-whole-project",
  ];
  for (const text of texts) expect(withoutSecretShapes(text)).toBe(text);
});

test.each([
  [".envrc", "use node\nexport DB_PASSWORD=plum42\n"],
  ["deploy/prod.env", "DB_PASSWORD=plum42\n"],
  ["secrets.yaml", "db:\n  password: plum42\n"],
  [".npmrc", "//registry.invalid/:_authToken=plum42\n"],
  [".mcp.json", '{"mcpServers":{"a":{"env":{"API_TOKEN":"plum42"}}}}'],
  [".mcp.json", '{"mcpServers":{"a":{"args":["--api-key", "plum42"]}}}'],
  ["config/database.yml", "production:\n  password: plum42\n"],
  [".env~", "DB_PASSWORD=plum42\n"],
  ["prod.env.bak", "DB_PASSWORD=plum42\n"],
  [".my.cnf", "[client]\npassword=plum42\n"],
  ["wp-config.php", "<?php\ndefine( 'DB_PASSWORD', 'plum42' );\n"],
  ["shop/local_settings.py", "DATABASES = {'default': {'PASSWORD': 'plum42'}}\n"],
  ["terraform.tfstate.backup", '{"resources":[{"password":"plum42"}]}'],
  ["auth.json", '{"http-basic":{"a":{"username":"me","password":"plum42"}}}'],
  ["NuGet.Config", '<add key="ClearTextPassword" value="plum42" />'],
  ["k8s/db-secret.yaml", "\ufeffkind: Secret\r\nstringData:\r\n\r\n  db: plum42\r\n"],
  ["settings.xml", "<server><username>me</username><password>plum42</password></server>"],
])("a file that agents may read gives up no password: %s", async (path, content) => {
  expect(await redactorOf(folder({ [path]: content }))(content)).not.toContain("plum42");
  expect(maskOf(path.replace(/.*\//, ""), content).text).not.toContain("plum42");
});

test("ordinary settings stay, and so does a file that the user allows by name", async () => {
  const config = '{"key": "row-17", "password": "Password", "secretName": "tls-2"}';
  const root = folder({ "config.json": config, ".envrc": "export TOKEN=plum42" });
  const text = `${config} plum42`;
  expect(await redactorOf(root, { permission: { read: { ".envrc": "allow" } } })(text)).toBe(text);
});

test("thousands of other secrets change nothing in what is hidden", () => {
  const own = [
    ["A_KEY", "plum42"],
    ["B_KEY", "plum42-pear77"],
    ["DB_PASS", "postgres"],
    ["PW", "postgres"],
    ["PIN", "ab"],
  ].map(([name, value]) => ({ name, value }));
  const [few, many] = [new Redactor(), new Redactor()];
  few.add(own);
  many.add([...own, ...Array.from({ length: 10_000 }, (_, n) => ({ name: `KEY_${n}`, value: `lime!${n}!` }))]);
  expect(many.redact("lime!9999! PW=postgres PIN=ab postgres")).toBe(
    "[retinue-redacted:KEY_9999] PW=[retinue-redacted:DB_PASS] PIN=[retinue-redacted:PIN] postgres",
  );
  const pieces = fc.array(fc.constantFrom(...own.flatMap(Object.values), "=", " ", "://me:", "@", "\n"));
  fc.assert(fc.property(pieces, (all) => many.redact(all.join("")) === few.redact(all.join(""))));
});

test("a file that was just made, or lies elsewhere, is learned when it is read", async () => {
  const other = folder({ "secrets.yaml": "password: plum42" });
  expect(await redactorOf(folder())("password: plum42", join(other, "secrets.yaml"))).not.toContain("plum42");
});

test("a diff from anywhere gives up neither version of a secret", async () => {
  const other = repository({ ".env": "PORT=1\ndb_pass=plum42\n", "a.js": "" });
  writeFiles(other, { ".env": "PORT=2\ndb_pass=pear77\n", "a.js": "const token = next2();\n" });
  const redacted = await redactorOf(folder())(git(other, "diff"));
  expect(redacted).not.toMatch(/plum42|pear77/);
  expect(redacted).toMatch(/\+PORT=2.*const token = next2\(\);/s);
});

test("the person's linked worktree does not show the main checkout's secrets", async () => {
  const [main, linked] = [repository(), join(folder(), "linked")];
  git(main, "worktree", "add", "--quiet", linked);
  writeFiles(main, { ".env": "DB_PASS=plum42" });
  expect(await redactorOf(linked)("plum42")).toBe("[retinue-redacted:DB_PASS]");
});

test("a mask keeps the harmless lines, and an address without its password", () => {
  const lines = [
    "\ufeffAPI_BASE=/shop-api",
    "DB_PASS=plum42",
    'KEY="a',
    'plum"',
    "URL=pg://me:pear77@db/app",
    "PORT=1",
  ];
  const { text, withheld } = maskOf(".env.production", lines.join("\r\n"));
  const kept = text.split(/\r?\n/).filter((line) => !line.startsWith("#"));
  expect(kept).toEqual(["\ufeffAPI_BASE=/shop-api", "URL=pg://db/app", "PORT=1"]);
  expect(withheld).toEqual(["DB_PASS", "KEY", "URL"]);
  expect(text).not.toMatch(/plum|pear/);
  const harmless = "# Public\nVITE_API_KEY=abc123\nPORT=1\n";
  expect(maskOf(".env", harmless)).toEqual({ text: harmless, withheld: [] });
  expect(maskOf(".gitconfig", "[user]\n\tsigningKey = 8C2290565D5E8AF5C83AF409F184B8945E2B0835\n").withheld).toEqual(
    [],
  );
});

test.each([12, 40])("a registry's address stays in a mask, without its token of %i characters", (length) => {
  const { text } = maskOf(".npmrc", `registry=https://${random(length)}@r.invalid/`);
  expect(text).toBe("# [retinue-redacted:registry]\nregistry=https://r.invalid/");
});

test("a mask keeps what a bundler publishes, however it looks", () => {
  const kept = [
    `VITE_MAPS_KEY=AIza${random(35)}`,
    `NEXT_PUBLIC_ANON_KEY=eyJ${random(17)}.eyJ${random(30)}.${random(43)}`,
    `VUE_APP_API_KEY=2${random(30)}`,
    "NX_PUBLIC_SHOP=shop24",
  ];
  const withheld = { VITE_CLIENT_SECRET: `0${random(30)}`, API_KEY: `1${random(30)}`, VITE_COPY: `1${random(30)}` };
  const mask = maskOf(".env", [...kept, ...Object.entries(withheld).map((pair) => pair.join("="))].join("\n"));
  expect(mask.text.split("\n").slice(0, kept.length)).toEqual(kept);
  expect(mask.withheld).toEqual(Object.keys(withheld));
});

test.each(["", ";", ";Encrypt=True"])("a connection string that ends in %j loses only its password", (end) => {
  const settings = (password) => JSON.stringify({ Db: `Server=db;Password=${password}${end}`, Port: 1 }, null, 2);
  const { text } = maskOf("local.settings.json", settings("plum42"));
  expect(text.replace(/\[retinue-redacted:\w+\]/, "")).toBe(settings(""));
});

test.each([`VITE_DB_PASS=${random(24)}`, "VITE_ADMIN_PASSWORD=hunter", "NEXT_PUBLIC_CLIENT_SECRET=a-b-1"])(
  "a bundler's prefix does not publish a password: %s",
  (line) => expect(maskOf(".env", line).withheld).toEqual([line.split("=")[0]]),
);

test.each(['Server=db;Password="plum;pear42";Encrypt=True', "db --password=plum;pear42"])(
  "a password in a quoted value is hidden past its semicolon: %s",
  (value) => {
    const { text } = maskOf("local.settings.json", JSON.stringify({ Db: value, Port: 1 }, null, 2));
    expect(JSON.parse(text).Db).not.toMatch(/plum|pear/);
  },
);

test("a ConfigMap beside a Kubernetes Secret keeps its values", () => {
  const text = "kind: ConfigMap\ndata:\n  host: db.example.com\n---\nkind: Secret\nstringData:\n  db: plum42\n";
  expect(maskOf("secrets.yaml", text).withheld).toEqual(["db"]);
});

test("code that looks a password up stays readable", async () => {
  const text = 'AWS_SECRET_ACCESS_KEY = env("S3_SECRET")\nCLIENT_SECRET = os.environ["AUTH0_SECRET"]\n';
  expect(await redactorOf(folder({ "shop/settings.py": text }))(text)).toBe(text);
});
