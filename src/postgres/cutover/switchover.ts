import { databasePropertiesSchema } from '../../core/model/cutover.ts';
import { lsnSchema } from '../../core/model/lsn.ts';
import { FENCE_SCHEMA } from '../../core/sql/fence.ts';
import { literal } from '../../core/sql/quote.ts';
import type { Switchover } from '../../supervisor/ports/switchover.ts';
import { SUBSCRIBED_TABLES, subscriptions } from '../catalog/replication.ts';
import { readFields, rowsOf } from '../catalog/server.ts';
import type { Connections } from '../connections.ts';
import type { Driver } from '../driver.ts';
import { dumpsOf } from '../dump/restore.ts';
import type { Session } from '../session.ts';
import { walPosition } from '../wal-positions.ts';
import { findSequences } from './sequences.ts';
import { isSameView } from './views.ts';

const properties = (session: Session): string => `
  ${rowsOf(`select srrelid::int8 as oid, subname as subscription from ${SUBSCRIBED_TABLES} r join ${subscriptions(session)} s on s.oid = srsubid`)} as subscribed,
  (select count(*) from pg_largeobject_metadata) as "largeObjects",
  current_setting('default_transaction_read_only')::bool as "isReadOnly",
  has_function_privilege('pg_replication_origin_advance(text, pg_lsn)', 'execute') as "mayAdvanceOrigins",
  (select coalesce(obj_description(oid, 'pg_namespace'), '') from pg_namespace where nspname = '${FENCE_SCHEMA}') as fence`;

export function switchoverOf(driver: Driver, connections: Connections): Switchover {
  const send: Switchover['send'] = (role, message, timeoutMs) =>
    connections.use(role, (session) => session.lastValue(message, timeoutMs));
  return {
    send,
    dumps: dumpsOf(connections),
    readProperties: (role) =>
      connections.use(role, (session) => readFields(session, databasePropertiesSchema, properties(session))),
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
