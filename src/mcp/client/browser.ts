// Receives the redirect that ends a login, on this machine's loopback address.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, RetinueError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Browser } from "./oauth.js";

export async function listenForRedirect(
  port: number,
  open: (url: string) => unknown,
): Promise<Browser & { close(): void }> {
  const state = randomUUID();
  const server = createServer((request, response) => {
    const query = new URLSearchParams(request.url?.split("?").slice(1).join("?"));
    // Any page can send a request here, but only the authorization server knows the state.
    const isOurs = query.get("state") === state;
    response.writeHead(isOurs ? 200 : 400, { "content-type": "text/plain; charset=utf-8" });
    response.end(isOurs ? "You can close this page and go back to Retinue." : "Retinue did not start this login.");
    if (isOurs) server.emit("redirect", query);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    const remedy = "Free the port, or set another oauth.callback_port.";
    throw new RetinueError("invalid_config", `Cannot wait for the login (${messageOf(error)}). ${remedy}`);
  });
  return {
    state,
    redirectUrl: `http://localhost:${(server.address() as AddressInfo).port}/callback`,
    async visit(url) {
      // The server chose it, and an opener would hand any other scheme to some program.
      if (!/^https?:$/.test(url.protocol)) throw new Error("its login page is not an HTTP address");
      const [[query]] = await Promise.all([once(server, "redirect"), open(url.href)]);
      if (query.get("code")) return query;
      throw new Error(`the login was refused (${oneLine(query.get("error_description") ?? query.get("error") ?? "")})`);
    },
    close: () => server.close().closeAllConnections(),
  };
}
