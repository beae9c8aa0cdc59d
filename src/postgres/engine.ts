import * as z from 'zod';
import type { DumpEntry } from '../core/dump/entry.ts';
import { digest } from '../core/model/digest.ts';
import type { Operation } from '../core/model/proposal.ts';
import type { Side } from '../core/model/snapshot.ts';
import { publicationsOf } from '../core/model/spec.ts';
import type { Table } from '../core/model/structure.ts';
import { majorVersion } from '../core/model/versions.ts';
import { ownRows } from '../core/sql/quote.ts';
import type { Access, Databases, Engine } from '../supervisor/ports/engine.ts';
import { readBuilds, runInBackground } from './background.ts';
import { type Observed, observeSource, observeSubscriber, readCatalogVersion } from './catalog/observe.ts';
import { readAdmin } from './catalog/server.ts';
import { readStructure } from './catalog/structure.ts';
import { readWriteCounts } from './catalog/write-counts.ts';
import { readCollisions } from './colliding-rows.ts';
import { Connections } from './connections.ts';
import { switchoverOf } from './cutover/switchover.ts';
import { withDumpedSql } from './definitions/dumped.ts';
import type { Driver } from './driver.ts';
import { dumpWithoutRelations } from './dump/pg-dump.ts';
import { checkHandshake, shakeHands } from './handshake.ts';
import { findUncopyable } from './index-expressions.ts';
import { readLineage } from './lineage.ts';
import { lockLink } from './link-lock.ts';
import { runOperation, tryOut } from './operations.ts';
import { dumpLedger, readExtras } from './rehearsal.ts';
import { readSizes } from './rows/load/figures.ts';
import type { Session } from './session.ts';
import { checkPoolers, checkStoredLogins } from './stored-logins.ts';
import { readStalled } from './stream/stalled-transaction.ts';
import { tryCopies } from './stream/trial-copy.ts';

/** Each table in a statement takes a lock, and the lock table is only so large. */
const TABLES_PER_PROBE = 500;

export function engineOf(driver: Driver): Engine {
  return { dialect: driver.dialect, open: (access) => openDatabases(driver, access) };
}

function openDatabases(driver: Driver, access: Access): Databases {
  const connections = new Connections(access, driver);
  const { spec } = access;
  let locked = false;
  const placeOf = async (side: Side): Promise<string> => {
    const { host, port, database, username } = await access.endpoint(side);
    return digest([host, port, database, username, spec.engine, ...publicationsOf(spec)]);
  };
  const latest: Partial<Record<Side, Omit<Observed<unknown>, 'state'>>> = {};
  const noted = <State>(side: Side, { state, ...rest }: Observed<State>): State => {
    latest[side] = rest;
    return state;
  };
  const execute = async (session: Session, operation: Operation): Promise<void> =>
    runOperation(session, operation, operation.needsConnection ? await driver.secrets(connections) : undefined);

  return {
    observeSource: (scope) =>
      connections.use('source', async (session) => ({
        lineage: await readLineage(session, spec.slotName, access.linkId),
        details: await driver.readSourceDetails?.(session, spec),
        ...noted('source', await observeSource(driver, session, await placeOf('source'), spec, scope)),
      })),
    observeSubscriber: (scope) =>
      connections.use('subscriber', async (session) =>
        noted('subscriber', await observeSubscriber(driver, session, await placeOf('subscriber'), spec, scope)),
      ),
    hasMigrated: (side) =>
      connections.use(
        side,
        async (session) => (await readCatalogVersion(driver, session, spec, side)) !== latest[side]?.catalogVersion,
      ),
    countWrites: (side, oids) => connections.use(side, (session) => readWriteCounts(session, `${access.linkId} ${side}`, oids)),
    observeAdmin: () => connections.use('sourceAdmin', readAdmin),
    readSizes: (tables) => connections.use('source', (session) => readSizes(session, tables)),
    nonEmpty: (tables) => connections.use('subscriber', (session) => nonEmpty(session, tables)),
    uncopyable: (tables) => findUncopyable(connections, tables),
    readDefinitions: (side, isMirror) =>
      connections.use(side, async (session) => {
        const read = await latest[side]?.readDefinitions(isMirror);
        // The check still has its other work to do.
        const dump = async (): Promise<DumpEntry[]> =>
          dumpWithoutRelations(await access.endpoint(side), majorVersion(session), connections.remainingMs / 2);
        return read && withDumpedSql(read, await placeOf(side), dump);
      }),
    readTables: (side, oids) => connections.use(side, (session) => readStructure(session, { names: [], oids, schemas: [] })),
    readExtras: (side) => connections.use(side, (session) => readExtras(session, publicationsOf(spec))),
    dumpLedger: (side, table) => connections.use(side, (session) => dumpLedger(session, table)),
    readBuilds: () => readBuilds(connections),
    readStalled: (context) => readStalled(driver, connections, context),
    readCollisions: (query) => connections.use('subscriber', (session) => readCollisions(session, query)),
    tryCopies: (context) => tryCopies(connections, context, driver.protocol),
    preflight: async (context) => {
      const unfit = [...(await checkPoolers(connections, context)), ...(await checkStoredLogins(connections, context))];
      const refusals = unfit.length > 0 ? unfit : await checkHandshake(connections, context);
      return [...refusals, ...(await driver.preflight(connections, context, refusals.length === 0))];
    },
    testConnection: async (context) => {
      await shakeHands(connections);
      await driver.probeFromSubscriber(connections, context);
    },
    lock: async (proveLease) => {
      if (!locked)
        await connections.use('subscriber', (session) =>
          lockLink(session, spec.subscriptionName, connections.applicationName, proveLease),
        );
      locked = true;
    },
    execute: async (operation, timeoutMs) => {
      if (operation.background) return (await runInBackground(connections, operation)) ? 'done' : 'running';
      await connections.use(operation.role, (session) => session.withTimeout(timeoutMs, () => execute(session, operation)));
      return 'done';
    },
    tryOut: (trial) => connections.use('subscriber', (session) => tryOut(session, trial)),
    switchover: switchoverOf(driver, connections),
    close: () => connections.close(),
  };
}

/** A table that the role may not read is reported by other means, and counts as empty here. */
async function nonEmpty(session: Session, tables: Table[]): Promise<number[]> {
  const probes = tables
    .filter(({ unreadable, columns }) => unreadable.length < Math.max(1, columns.length))
    .map((table) => `case when exists(select from ${ownRows(table)}) then ${table.oid}::int8 end`);
  const found: number[] = [];
  for (let start = 0; start < probes.length; start += TABLES_PER_PROBE) {
    const batch = probes.slice(start, start + TABLES_PER_PROBE).join(', ');
    found.push(...(await session.value(z.array(z.number()), `select to_json(array_remove(array[${batch}], null))`)));
  }
  return found;
}
