// Carries TCP connections between two networks over Unix sockets. Retinue runs one half, and a process in an agent's
// network the other. A connection begins with the port that it is for, in two bytes.
import { once } from "node:events";
import { connect, createServer, type ListenOptions, type Server, type Socket } from "node:net";

/** The names of the sockets that lead into an agent's network, and out of it. */
export const [INWARD, OUTWARD] = ["inward", "outward"];

const HALF_OPEN = { allowHalfOpen: true, noDelay: true };

export interface Listener {
  port: number;
  /** Also ends its connections. */
  close(): void;
}

async function listen(address: ListenOptions, accept: (socket: Socket) => Promise<Socket>): Promise<Listener> {
  const open = new Set<Socket>();
  const server: Server = createServer(HALF_OPEN, (near) => {
    open.add(near.on("error", () => {}).on("close", () => open.delete(near)));
    accept(near).then(
      (far) => join(near, far),
      () => near.destroy(),
    );
  });
  await once(server.listen(address), "listening");
  server.on("error", () => {}).unref();
  return {
    port: (server.address() as { port: number }).port,
    close() {
      server.close();
      for (const socket of open) socket.destroy();
    },
  };
}

function join(near: Socket, far: Socket): void {
  far.on("error", () => {}).on("close", () => near.destroySoon());
  near.on("close", () => far.destroySoon());
  if (near.destroyed) far.destroy();
  else near.pipe(far).pipe(near);
}

async function connected(socket: Socket): Promise<Socket> {
  await once(socket, "connect");
  return socket;
}

/** Listens on `address`, and sends each connection on to `port` of the other network, through the socket `via`. */
export const sendOn = (address: ListenOptions, port: number, via: () => Promise<string> | string): Promise<Listener> =>
  listen(address, async () => {
    const far = await connected(connect({ path: await via(), ...HALF_OPEN }));
    far.write(Uint8Array.of(port >> 8, port & 0xff));
    return far;
  });

/** Takes what the other half sends to the socket at `path`, and connects it to this network's loopback. */
export const deliver = (path: string, isAllowed: (port: number) => boolean): Promise<Listener> =>
  listen({ path }, async (near) => {
    const port = await portOf(near);
    if (!isAllowed(port)) throw new Error(`Port ${port} is not allowed.`);
    const dial = (host: string) => connected(connect({ host, port, ...HALF_OPEN }));
    return dial("127.0.0.1").catch(() => dial("::1"));
  });

async function portOf(socket: Socket): Promise<number> {
  await once(socket, "readable");
  return (socket.read(2) as Buffer).readUInt16BE();
}
