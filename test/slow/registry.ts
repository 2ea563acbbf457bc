// One server on loopback that is a private registry for every package manager. Each has the packages `one` and `two`.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { listening } from "../sandbox/rig.js";
import { folder } from "../support/files.js";

export const PASSWORD = "plum42-pear77";
export const LOGIN = Buffer.from(`me:${PASSWORD}`).toString("base64");

const hashOf = (kind, bytes, encoding = "hex") => createHash(kind).update(bytes).digest(encoding);

const tarball = (files) => execFileSync("tar", ["-czf", "-", ...Object.keys(files)], { cwd: folder(files) });

function zip(files) {
  const to = join(folder(), "out.zip");
  const script =
    "import json,sys,zipfile\nwith zipfile.ZipFile(sys.argv[1],'w') as z:\n  for n,t in json.load(sys.stdin).items(): z.writestr(n,t)";
  execFileSync("python3", ["-c", script, to], { input: JSON.stringify(files) });
  return readFileSync(to);
}

export const pom = (name, more = "") =>
  `<project><modelVersion>4.0.0</modelVersion><groupId>demo</groupId><artifactId>${name}</artifactId><version>1.0</version>${more}</project>`;

export const crate = (name) => `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`;

const FILES = {
  npm(name, url) {
    const manifest = { name, version: "1.0.0" };
    const bytes = tarball({
      "package/package.json": JSON.stringify(manifest),
      "package/index.js": `module.exports = "${name}"`,
    });
    const dist = {
      tarball: `${url}/${name}/-/${name}-1.0.0.tgz`,
      shasum: hashOf("sha1", bytes),
      integrity: `sha512-${hashOf("sha512", bytes, "base64")}`,
    };
    const time = { "1.0.0": "2020-01-01T00:00:00.000Z" };
    const about = { name, "dist-tags": { latest: "1.0.0" }, time, versions: { "1.0.0": { ...manifest, dist } } };
    return { [`/${name}`]: JSON.stringify(about), [`/${name}/-/${name}-1.0.0.tgz`]: bytes };
  },
  python(name) {
    const [info, wheel] = [`${name}-1.0.dist-info`, `${name}-1.0-py3-none-any.whl`];
    const bytes = zip({
      [`${name}.py`]: `NAME = "${name}"`,
      [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0\n`,
      [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      [`${info}/RECORD`]: `${name}.py,,\n${info}/METADATA,,\n${info}/WHEEL,,\n${info}/RECORD,,\n`,
    });
    return {
      [`/${name}/`]: `<a href="/${wheel}#sha256=${hashOf("sha256", bytes)}">${wheel}</a>`,
      [`/${wheel}`]: bytes,
    };
  },
  cargo(name, url) {
    const bytes = tarball({ [`${name}-1.0.0/Cargo.toml`]: crate(name), [`${name}-1.0.0/src/lib.rs`]: "" });
    return {
      "/config.json": JSON.stringify({ dl: url, "auth-required": true }),
      [`/3/${name[0]}/${name}`]: JSON.stringify({
        name,
        vers: "1.0.0",
        deps: [],
        features: {},
        cksum: hashOf("sha256", bytes),
      }),
      [`/${name}/1.0.0/download`]: bytes,
    };
  },
  go(name) {
    const path = `example.invalid/${name}`;
    const mod = `module ${path}\n`;
    return {
      [`/${path}/@v/list`]: "v1.0.0\n",
      [`/${path}/@v/v1.0.0.info`]: '{"Version":"v1.0.0"}',
      [`/${path}/@v/v1.0.0.mod`]: mod,
      [`/${path}/@v/v1.0.0.zip`]: zip({ [`${path}@v1.0.0/go.mod`]: mod, [`${path}@v1.0.0/a.go`]: `package ${name}\n` }),
    };
  },
  maven(name) {
    const at = `/demo/${name}/1.0/${name}-1.0`;
    const files = { [`${at}.pom`]: pom(name, "<packaging>pom</packaging>"), [`${at}.jar`]: zip({ [name]: "" }) };
    return {
      ...files,
      ...Object.fromEntries(Object.entries(files).map(([path, bytes]) => [`${path}.sha1`, hashOf("sha1", bytes)])),
    };
  },
};

/** A key and a certificate of its own for 127.0.0.1. */
export function certificate() {
  const request =
    "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  const cwd = folder();
  execFileSync("openssl", request.split(" "), { cwd, stdio: "ignore" });
  return { key: readFileSync(join(cwd, "key"), "utf8"), cert: readFileSync(join(cwd, "cert"), "utf8") };
}

/** Gives its address. It answers 401 without the password. */
export async function registry(kind, tls) {
  const files = {};
  const server = (tls ? createTlsServer : createServer)(
    tls ?? {},
    ({ url, headers: { authorization = "" } }, response) => {
      if (!authorization.includes(PASSWORD) && !authorization.includes(LOGIN)) {
        return response.writeHead(401, { "www-authenticate": 'Basic realm="private"' }).end();
      }
      const type = kind === "python" && url.endsWith("/") ? "text/html" : "application/json";
      response.writeHead(files[url] ? 200 : 404, { "content-type": type }).end(files[url]);
    },
  );
  const url = `http${tls ? "s" : ""}://127.0.0.1:${(await listening(server, 0, "127.0.0.1")).address().port}`;
  for (const name of ["one", "two"]) Object.assign(files, FILES[kind](name, url));
  return url;
}
