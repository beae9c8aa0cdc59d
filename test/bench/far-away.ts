import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A port on loopback that leads to `port`, with this round trip. The bandwidth is not limited. */
export async function farAway(port, roundTripMs) {
  const later = (work) => setTimeout(work, roundTripMs / 2);
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port, noDelay: true });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from.on('data', (bytes) => later(() => to.write(bytes)));
      from.on('error', () => {});
      from.on('close', () => later(() => to.end()));
    }
  });
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
  return { port: relay.address().port };
}
