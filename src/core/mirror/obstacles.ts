import type { Context } from '../model/context.ts';
import { type Definition, is } from '../model/definition.ts';
import type { DefinitionGraph, Graphs } from '../model/definition-graph.ts';
import { asSuperuser, grantReplicaRole, wouldLockOut } from '../model/grants.ts';
import { PROVIDER_FACTS } from '../model/provider.ts';
import { NO_REMEDY, shellWord } from '../model/remedy.ts';
import { lookupKey } from '../model/structure.ts';
import { keepsExtraRows, type TablePair } from '../model/table-pair.ts';
import { supports } from '../model/versions.ts';
import { functionsBehind, refusalOf } from '../schema/trials.ts';
import { identifier } from '../sql/quote.ts';

/** Why a definition of the source's is not copied. */
export interface Obstacle {
  /** Absent for what the spec itself leaves out, which needs no finding. */
  reason?: string;
  remedy?: string;
  /** The role that the subscriber lacks, or whose rights its login does. */
  role?: string;
}

export const LEFT_OUT: Obstacle = {};

/** What rules out this definition itself, whatever it needs. `pair` is the link's table that it belongs to. */
export function obstacleTo(
  context: Context,
  graphs: Graphs,
  definition: Definition,
  pair: TablePair | undefined,
): Obstacle | undefined {
  const { kind, reason = 'the mirror does not copy its kind' } = definition;
  if (kind === 'other') return { reason, remedy: definition.reason ? NO_REMEDY : byHand(definition) };
  if (is(definition, 'unprinted') && !graphs.subscriber.namesake(definition))
    return { reason, remedy: 'It is tried again by itself. To see which pg_dump this machine has: pg_dump --version' };
  if (kind === 'not null' && is(definition, 'invalid') && !supports(context.snapshot.subscriber, 'notNullConstraints'))
    return {
      reason: "it is NOT VALID, which the subscriber's version does not allow for NOT NULL",
      remedy: `Fill the column's NULLs, and run on the source: ALTER TABLE ${graphs.source.root(definition).identity} VALIDATE CONSTRAINT ${definition.name};`,
    };
  if (awaitsForcedOwner(context, graphs.source, definition))
    return {
      reason: 'it reads a table whose policies hold for its owner, and that owner only gets it at a cutover',
      remedy: NO_REMEDY,
    };
  return (
    roleObstacle(context, graphs, definition) ??
    (pair || is(graphs.source.root(definition), 'unlogged') ? firingObstacle(context, definition) : undefined) ??
    (pair && streamObstacle(context, graphs, definition, pair)) ??
    applyObstacle(context, graphs, definition)
  );
}

/** The link's tables that force row security on their owner, and have another owner on the subscriber so that apply can write to them. */
export function awaitingOwner({ pairs }: Context): TablePair[] {
  return pairs.filter(({ source, subscriber }) => source.forceRowSecurity && source.owner !== subscriber?.owner);
}

/** Whether these are the rows of a materialized view which would now be filled under other policies than on the source. */
export function awaitsForcedOwner(context: Context, source: DefinitionGraph, definition: Definition): boolean {
  if (definition.kind !== 'population') return false;
  const oids = new Set<number | undefined>(awaitingOwner(context).map((pair) => pair.source.oid));
  return oids.size > 0 && source.withNeeds([definition]).some(({ kind, oid }) => kind === 'table' && oids.has(oid));
}

function byHand({ schema }: Definition): string {
  return `Create it on the subscriber yourself. To see its SQL: pg_dump --schema-only --schema ${shellWord(schema ?? 'public')}`;
}

function roleObstacle({ snapshot }: Context, { source, subscriber }: Graphs, definition: Definition): Obstacle | undefined {
  const { kind, roles, actAs, privilege } = definition;
  const login = snapshot.subscriber?.login.name ?? '';
  const absent = roles.find((role) => !subscriber.roles.has(role));
  if (absent !== undefined)
    return {
      role: absent,
      reason: 'the subscriber has no such role',
      remedy: `To have them, run there: CREATE ROLE ${identifier(absent)};`,
    };
  if (actAs !== undefined && !subscriber.roles.get(actAs)) {
    const remedy =
      snapshot.subscriber && wouldLockOut(snapshot.subscriber, actAs)
        ? `Do not grant it: it is a member of rds_iam, which would end ${login}'s password login. ${byHand(definition)}`
        : `To have them, run on the subscriber: GRANT ${identifier(actAs)} TO ${identifier(login)};`;
    return { role: actAs, reason: `${login} lacks that role's rights`, remedy };
  }
  if (privilege === 'MAINTAIN' && !supports(snapshot.subscriber, 'maintainPrivilege')) return LEFT_OUT;
  // An owner has every privilege without a grant.
  const object = kind === 'grant' && !actAs && definition.columns.length === 0 ? source.get(definition.parent) : undefined;
  const existing = object && subscriber.namesake(object);
  return existing && roles[0] !== undefined && subscriber.get(`the owner@${existing.id}`)?.roles[0] === roles[0]
    ? LEFT_OUT
    : undefined;
}

/**
 * Apply refuses UPDATE and DELETE on a table whose own key has a column that is not in the replica identity that it is sent.
 * That is the root's, also for a partition, and under FULL it has no generated column.
 */
function unsentKeyColumn(context: Context, source: DefinitionGraph, definition: Definition, pair: TablePair): string | undefined {
  const table = context.catalogs.source.table(source.root(definition).oid);
  if (!table) return undefined;
  const isKey = table.identity === 'index' ? definition.kind === 'replica identity' : is(definition, 'primary');
  const sent = pair.source.identity === 'full' ? pair.columns.map((each) => each.source.name) : pair.source.identityColumns;
  return isKey && sent.length > 0 ? lookupKey(table).find((name) => !sent.includes(name)) : undefined;
}

/** A cutover makes these once it has written its last row. */
function firingObstacle({ snapshot: { subscriber } }: Context, definition: Definition): Obstacle | undefined {
  const canFire = definition.kind === 'trigger' || definition.kind === 'rule' || is(definition, 'foreign');
  if (!subscriber || subscriber.bypassesTriggers || !canFire) return undefined;
  const remedy = `A cutover makes it. To have it sooner, run on the subscriber: ${grantReplicaRole(subscriber)}`;
  return { reason: 'a repair could not keep it from firing', remedy };
}

/** What would stop apply. */
function streamObstacle(context: Context, { source }: Graphs, definition: Definition, pair: TablePair): Obstacle | undefined {
  const { kind } = definition;
  const server = context.snapshot.subscriber;
  if (!server) return undefined;
  const { login, ownersApply } = server;
  if (is(definition, 'forced') && !login.superuser)
    return {
      reason: 'apply refuses a table whose policies hold for its owner',
      remedy: server.hosting
        ? `None: that takes a superuser, which ${PROVIDER_FACTS[server.hosting].name} does not have.`
        : asSuperuser(server),
    };
  if (
    kind === 'owner' &&
    (ownersApply || supports(server, 'applyAsTableOwner')) &&
    pair.source.forceRowSecurity &&
    definition.actAs !== login.name
  )
    return { reason: 'apply would run as that role, and refuse a table whose policies hold for it', remedy: NO_REMEDY };
  const unsent = unsentKeyColumn(context, source, definition, pair);
  if (unsent)
    return { reason: `apply would find rows by it, and the source does not send ${unsent} to find them by`, remedy: NO_REMEDY };
  const canCollide = is(definition, 'unique', 'exclusion', 'foreign') && !is(definition, 'primary');
  if (canCollide && keepsExtraRows(context, pair))
    return { reason: "the subscriber's table also holds rows that the source lacks, which may break it", remedy: NO_REMEDY };
  return undefined;
}

export function applyObstacle(context: Context, { source }: Graphs, definition: Definition): Obstacle | undefined {
  const error = refusalOf(context, definition);
  if (error === undefined) return undefined;
  const pinning = functionsBehind(source, definition).map(({ identity, schema = 'public' }) => {
    const path = [...new Set([schema, 'public'])].map(identifier).join(', ');
    return `ALTER FUNCTION ${identity} SET search_path = ${path};`;
  });
  return {
    reason: `apply, whose search_path is empty, could not evaluate it (${error})`,
    remedy:
      pinning.length > 0
        ? `Put what the function needs in the link, and give it a search_path on the source: ${pinning.join(' ')}`
        : "None, unless a newer version of the function's extension names its schemas.",
  };
}
