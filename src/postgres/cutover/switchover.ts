import { lsnSchema } from '../../core/model/lsn.ts';
import { literal } from '../../core/sql/quote.ts';
import type { Switchover } from '../../supervisor/ports/switchover.ts';
import type { Connections } from '../connections.ts';
import type { Driver } from '../driver.ts';
import { dumpsOf } from '../dump/restore.ts';
import { walPosition } from '../wal-positions.ts';
import { copy } from './copy.ts';
import { markSwitch, readLateWrites } from './late-writes.ts';
import { readProperties } from './properties.ts';
import { findSequences } from './sequences.ts';
import { isSameView, listFilledViews, refreshView } from './views.ts';

export function switchoverOf(driver: Driver, connections: Connections): Switchover {
  const send: Switchover['send'] = (role, message, timeoutMs) =>
    connections.use(role, (session) => session.lastValue(message, timeoutMs));
  return {
    send,
    dumps: dumpsOf(connections),
    readProperties: (role) => connections.use(role, readProperties),
    copy: (copies, copied, timeoutMs) => copy(connections, copies, copied, timeoutMs),
    listFilledViews: () => connections.use('subscriber', listFilledViews),
    refreshView: (name, timeoutMs) =>
      connections.apart('subscriber', { statementTimeoutMs: timeoutMs }, (session) => refreshView(session, name)),
    markSwitch: (role, marked, timeoutMs) => connections.use(role, (session) => markSwitch(session, marked, timeoutMs)),
    readLateWrites: (role) => connections.use(role, readLateWrites),
    isSameView: (wanted, existing) => connections.use('subscriber', (session) => isSameView(session, wanted, existing)),
    findSequences: (tables, schemas) => findSequences(connections, tables, schemas),
    flushPosition: () =>
      connections.use('source', (session) => session.value(lsnSchema, `select ${walPosition(session, 'flushPosition')}`)),
    tellsInsertPosition: () => connections.use('sourceAdmin', async (session) => session.can('insertPosition')),
    // The server asks itself, so the wait is one round trip however long it takes.
    drain: async (lsn, timeoutMs) => {
      const { role, query } = driver.appliedPosition(connections.access.spec);
      await connections.use(role, (session) => {
        const wait = `begin while (${query(session)}) >= ${literal(lsn)} is not true loop perform pg_sleep(0.001); end loop; end`;
        return session.lastValue(`set local statement_timeout = ${Math.ceil(timeoutMs)}; do $$ ${wait} $$`, timeoutMs);
      });
    },
  };
}
