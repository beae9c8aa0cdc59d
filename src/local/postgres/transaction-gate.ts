import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';

const HEADER_BYTES = 5;
/** The requests for TLS and for GSSAPI, which come before the protocol proper. */
const ENCRYPTION_REQUESTS = [80877103, 80877104];

export interface ServerError {
  sqlState: string;
  message: string;
}

export interface Gate {
  port: number;
  connections: number;
  /** The last error that the server has sent to any client. */
  lastError?: ServerError | undefined;
  close(): Promise<void>;
}

/** Cuts a stream into its messages: a byte for the type, and a length that counts itself. */
export async function* messagesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  let [size, wanted] = [0, HEADER_BYTES];
  for await (const chunk of chunks) {
    parts.push(chunk);
    size += chunk.length;
    // Joining at every chunk would copy a long message thousands of times.
    if (size < wanted) continue;
    let held = Buffer.concat(parts);
    for (;;) {
      wanted = held.length < HEADER_BYTES ? HEADER_BYTES : 1 + Math.max(4, held.readUInt32BE(1));
      if (held.length < wanted) break;
      yield held.subarray(0, wanted);
      held = held.subarray(wanted);
    }
    [parts, size] = [[held], held.length];
  }
}

function errorIn(message: Buffer): ServerError {
  const fields = new Map(
    message
      .toString('utf8', HEADER_BYTES)
      .split('\0')
      .map((field) => [field[0], field.slice(1)]),
  );
  return { sqlState: fields.get('C') ?? '', message: [fields.get('M'), fields.get('D') ?? []].flat().join(': ') };
}

/** A client's first message has no type, and is given this one on its way through `messagesOf`. */
const STARTUP = 0;

async function* withoutEncryption(client: Socket, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let hasBegun = false;
  for await (const chunk of chunks) {
    if (hasBegun) yield chunk;
    else if (chunk.length === 8 && ENCRYPTION_REQUESTS.includes(chunk.readUInt32BE(4))) client.write('N');
    else {
      hasBegun = true;
      yield Buffer.concat([Buffer.of(STARTUP), chunk]);
    }
  }
}

/** The SQL of a Query, or of a Parse, where it follows the statement's name. */
function sqlIn(message: Buffer): string | undefined {
  const place = ['Q', 'P'].indexOf(message.toString('latin1', 0, 1));
  return place < 0 ? undefined : message.toString('utf8', HEADER_BYTES).split('\0', 2)[place];
}

/**
 * A relay on loopback to a server there. A client is told that its transaction has ended only once `between` has run, so any
 * migration tool can be watched after each transaction. `between` gets the SQL that was sent, and must not throw.
 */
export async function openGate(serverPort: number, between: (sent: string[]) => Promise<void>): Promise<Gate> {
  const sockets = new Set<Socket>();
  let turn = Promise.resolve();
  const relay = async (client: Socket): Promise<void> => {
    const server = connect({ host: '127.0.0.1', port: serverPort, noDelay: true });
    const sent: string[] = [];
    gate.connections++;
    for (const socket of [client, server]) sockets.add(socket.on('close', () => sockets.delete(socket)));
    await Promise.allSettled([
      pipeline(
        client,
        async function* (chunks: AsyncIterable<Buffer>) {
          for await (const message of messagesOf(withoutEncryption(client, chunks))) {
            const sql = sqlIn(message);
            if (sql) sent.push(sql);
            yield message[0] === STARTUP ? message.subarray(1) : message;
          }
        },
        server,
      ),
      pipeline(
        server,
        async function* (chunks: AsyncIterable<Buffer>) {
          for await (const message of messagesOf(chunks)) {
            const type = message.toString('latin1', 0, 1);
            if (type === 'E') gate.lastError = errorIn(message);
            if (type === 'Z' && message.toString('latin1', HEADER_BYTES) === 'I') {
              turn = turn.then(() => between(sent.splice(0)));
              await turn;
            }
            yield message;
          }
        },
        client,
      ),
    ]);
  };
  const listener = createServer({ noDelay: true }, relay).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const gate: Gate = {
    port: (listener.address() as AddressInfo).port,
    connections: 0,
    close: async () => {
      for (const socket of sockets) socket.destroy();
      await Promise.all([once(listener.close(), 'close'), turn]);
    },
  };
  return gate;
}
