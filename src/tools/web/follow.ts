// From a URL to its last response, with every address on the way judged.

import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { systemCodeOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { isPrivateHost, PRIVATE_ADDRESS } from "../../policy/addresses.js";
import type { Access } from "../../protocol/calls.js";
import { OWN_PORT } from "../../sandbox/agent-scope.js";
import { type ToolContext, ToolError } from "../tool.js";
import { connectingTo, type Fetched, get } from "./get.js";

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const ACCEPT = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";

/** In one spelling, so that a rule cannot be passed by another. */
export function webUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ToolError("invalid_url", `${oneLine(text)} is not a URL that starts with http:// or https://.`);
  }
  if (url.username || url.password) throw new ToolError("invalid_url", "Give the URL without a user name or password.");
  url.hash = "";
  url.hostname = url.hostname.replace(/\.+$/, "");
  return url;
}

/** The policy sees a private address in the URL itself. `hidden` is one that only a look-up showed. */
export function accessTo(url: URL, hidden?: string): Access {
  const access = { key: "webfetch", subject: url.href };
  return hidden ? { ...access, caution: `${url.hostname} leads to ${hidden}, which is ${PRIVATE_ADDRESS}.` } : access;
}

async function permittedAddresses(url: URL, context: ToolContext): Promise<LookupAddress[]> {
  const addresses = await lookup(url.hostname.replace(/^\[|\]$/g, ""), { all: true }).catch((error) => {
    throw new ToolError("fetch_failed", `Could not find the host ${url.hostname} (${systemCodeOf(error)}).`);
  });
  const hidden = isPrivateHost(url.hostname) ? undefined : addresses.find(({ address }) => isPrivateHost(address));
  if (hidden) await context.permit(accessTo(url, hidden.address));
  return addresses;
}

/** `first` has been permitted. A look-up can carry data out, so none is made before its URL is. */
export async function follow(first: URL, context: ToolContext): Promise<Fetched & { url: URL }> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const port = context.caller.jobs?.portFor(url.href);
    // What was allowed as a job's port is the machine's once the job has ended.
    if (redirects > 0 || (!port && context.verdicts[0]?.rule === OWN_PORT)) await context.permit(accessTo(url));
    const route = port
      ? { hostname: "127.0.0.1", port }
      : { lookup: connectingTo(await permittedAddresses(url, context)) };
    const fetched = await get(url, context.signal, { headers: { accept: ACCEPT, host: url.host }, ...route });
    const { location } = fetched.headers;
    if (!location || !REDIRECTS.includes(fetched.status)) return { ...fetched, url };
    // Node reads headers as Latin-1, and servers send UTF-8.
    url = webUrl(Buffer.from(location, "latin1").toString(), url);
  }
  throw new ToolError("fetch_failed", `${first.href} redirects more than ${MAX_REDIRECTS} times.`);
}
