import { domainToASCII } from "node:url";
import { isPrivateHost, PRIVATE_ADDRESS } from "./addresses.js";
import { cautionOf, conclude, type Default, type Judge, namesKey, Rulebook, type RuleEntry } from "./rulebook.js";
import type { Layer } from "./rules.js";
import { type RuleForm, TextRules } from "./text-rules.js";
import { Wildcard } from "./wildcard.js";

interface Address {
  scheme: string;
  host: string;
  hasPort: boolean;
  /** `host:port/path`, and then the whole URL. */
  texts: [string, string];
}

const PATTERN = /^(?:domain:|(?<scheme>[^/:]+):\/\/)?(?<host>\[.*?\]|[^/:]*)(?::(?<port>[^/]*))?(?<path>.*)$/s;

/** Undoes the escapes that change nothing, so that `/%61dmin` is `/admin`. */
const plainPath = (path: string): string =>
  path.replace(/%[2-7][\da-f]/gi, (code) => decodeURIComponent(code).match(/[\w.~-]/)?.[0] ?? code);

function partsOf({ rule }: RuleEntry) {
  const { scheme, host = "", port, path } = PATTERN.exec(rule.pattern)?.groups ?? {};
  return { scheme, host: (domainToASCII(host) || host).toLowerCase().replace(/\.$/, ""), port, path };
}

function formsOf(entry: RuleEntry): RuleForm<Address>[] {
  const { scheme, host, port, path } = partsOf(entry);
  const hosts = new Wildcard(host);
  const schemes = new Wildcard(scheme?.toLowerCase() ?? "*");
  const restricts = entry.rule.action !== "allow";
  const isOrigin = (address: Address) =>
    schemes.fits(address.scheme) && (!scheme || port !== undefined || host.endsWith("*") || !address.hasPort);
  const byParts: RuleForm<Address> = {
    pattern: `${host}:${port ?? "*"}${path || "/*"}`,
    // The host is matched by itself, or `*.example.com` would fit any address that ends so.
    when: (address, text) => text === address.texts[0] && hosts.fits(address.host) && (restricts || isOrigin(address)),
  };
  return restricts ? [byParts, { pattern: entry.rule.pattern }] : [byParts];
}

const compile = (entries: RuleEntry[]) => new TextRules(entries, formsOf, ({ texts }) => texts);

const FETCHING: Default = {
  action: "ask",
  key: "webfetch",
  pattern: "*",
  reason: "Fetching a page uses the network.",
  liftedBy: (allow) => namesKey(allow) || !allow.catchAll,
};

const namesHost = (allow: RuleEntry): boolean => !/[*?]/.test(partsOf(allow).host);

export function urlJudge(layers: readonly Layer[], key: string): Judge {
  const rules = new Rulebook(layers, key, compile);
  return {
    rules,
    decide(subject, caution) {
      const url = URL.canParse(subject) ? new URL(subject) : undefined;
      const host = url?.hostname.replace(/\.$/, "") ?? subject;
      const scheme = url?.protocol.slice(0, -1) ?? "";
      const port = url?.port || (scheme === "http" ? 80 : 443);
      const path = url ? plainPath(url.pathname) + url.search : "/";
      const hasPort = Boolean(url?.port);
      const matched = rules.match({ scheme, host, hasPort, texts: [`${host}:${port}${path}`, url?.href ?? subject] });
      const reasonToAsk = caution ?? (isPrivateHost(host) ? `${host} is ${PRIVATE_ADDRESS}.` : undefined);
      const verdict = conclude(matched, [...cautionOf(key, reasonToAsk, namesHost), FETCHING], subject);
      if (verdict.action === "ask" && url?.host && !host.includes("*")) verdict.patterns = [`${url.origin}/*`];
      return verdict;
    },
  };
}
