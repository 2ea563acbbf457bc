import type { Agent, AgentOptions } from "node:http";
import type { Environment } from "../config/settings.js";
import { Fault } from "./faults.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;

function exempts(entry: string, url: URL): boolean {
  if (entry === "*") return true;
  const { BlockList, isIPv4 } = process.getBuiltinModule("node:net");
  const [, network = "", bits] = /^([\d.]+)\/([12]?\d|3[0-2])$/.exec(entry) ?? [];
  if (isIPv4(network)) {
    const range = new BlockList();
    range.addSubnet(network, Number(bits));
    return range.check(url.hostname);
  }
  const suffix = `.${entry.replace(/^\*?\./, "")}`;
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  const names = [url.hostname, `${url.hostname}:${port}`, url.hostname.replace(/^\[|\]$/g, "")];
  return names.some((name) => `.${name}`.endsWith(suffix));
}

/** The proxy that the usual variables name for `url`. Loopback is always reached directly. */
export function proxyFor(url: URL, env: Environment): string | undefined {
  const variable = (name: string) => (env[name] || env[name.toUpperCase()])?.trim();
  const proxy = variable(`${url.protocol.slice(0, -1)}_proxy`) || variable("all_proxy");
  const exemptions =
    variable("no_proxy")
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!proxy || LOOPBACK.test(url.hostname) || exemptions.some((entry) => exempts(entry, url))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

export async function proxyAgentFor(url: URL, env: Environment, options: AgentOptions): Promise<Agent | undefined> {
  const proxy = proxyFor(url, env);
  if (!proxy) return undefined;
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) {
    const remedy = "Set HTTPS_PROXY or HTTP_PROXY to an http:// or https:// address, or list the host in NO_PROXY.";
    throw new Fault("rejected", "cannot be reached through the proxy that the environment names", { remedy });
  }
  return url.protocol === "https:"
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, options)
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy, options);
}
