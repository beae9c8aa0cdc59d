import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { postgresBinaries } from '../../../src/local/postgres/binaries.ts';
import { PASSWORD } from '../../support/servers.ts';
import { until } from '../../support/until.ts';

export const WHOLE = { schemas: ['public'], createTables: true, healPolicy: 'follow', mirror: 'all', setReplicaIdentity: true };

const binaries = new Map();

/** One end's schema as the newer side's pg_dump prints it. Each line carries the header of its object, so none can pass for another. */
async function dump(t, { server, database }) {
  const major = Math.max(t.from.server.major, t.to.server.major);
  if (!binaries.has(major)) binaries.set(major, postgresBinaries(major));
  const target = ['-h', '127.0.0.1', '-p', String(server.port), '-U', 'postgres', database];
  const { stdout } = await promisify(execFile)(
    join(binaries.get(major), 'pg_dump'),
    ['--schema-only', '--no-publications', '--no-subscriptions', '--exclude-schema=pglogical', ...target],
    { env: { PGPASSWORD: PASSWORD } },
  );
  const isCrossing = t.from.server.major !== t.to.server.major;
  // A pg_dump from before November 2026 prints the server's own stamps on columns.
  const unstamped = stdout.replace(/^.* SET \(pg_attver=\d+\);$/gm, '').replace(/pg_attver=\d+, |, pg_attver=\d+/g, '');
  return unstamped.split(/^-- Name: /m).flatMap((entry) => {
    const [header, ...lines] = entry.split('\n');
    // Who owns public and may create in it depends on the version, as does what ALL includes.
    if (isCrossing && /^(SCHEMA )?public;/.test(header)) return [];
    if (header.includes('Type: DEFAULT ACL; Schema: -;')) return [];
    // From 16 on, a view on one table is printed without that table's name before its columns.
    const qualifier = isCrossing && /Type: (VIEW|MATERIALIZED VIEW|RULE)/.test(header) ? /\b(?!public)\w+\./g : /^$/;
    // Before 18, a NOT NULL has no name.
    const name = t.to.server.major < 18 ? /CONSTRAINT \w+ (?=NOT NULL)/ : /^$/;
    const text = lines
      .filter((line) => line && !/^(--|\\|SET )/.test(line))
      .map((line) => line.replace(qualifier, '').replace(name, ''));
    return text.map(
      (line) =>
        `${header}: ${line
          .replace(/,$/, '')
          .replace(isCrossing ? /,MAINTAIN/ : /^$/, '')
          .trim()}`,
    );
  });
}

/** The lines that only the source has, after a minus, and those that only the subscriber has, after a plus. */
async function dumpDifference(t) {
  const [there, here] = await Promise.all([dump(t, t.from), dump(t, t.to)]);
  const only = (these, those, sign) => these.filter((line) => !those.includes(line)).map((line) => `${sign} ${line}`);
  return [...only(there, here, '-'), ...only(here, there, '+')];
}

/** Gives the subscriber the scenario's roles, so that owners and grants can follow. */
export const shareRoles = (t) => t.subscriber(`create role ${t.owner}`, `create role ${t.replicator}`);

/** Ticks until the rows are equal and the plan is empty, and returns how the dumps differ then. Nothing is approved. */
export async function mirrored(t, compare = undefined) {
  try {
    await t.converges(compare);
    await t.ticksUntil('an empty plan', () => t.plan().then(({ actions, incomplete }) => actions.length === 0 && !incomplete));
  } catch (error) {
    const plan = (await t.plan()).actions.map(({ kind, level, waitingFor, sql }) => `${kind} (${level}, ${waitingFor}): ${sql}`);
    throw new Error(`${error.message}\n${plan.join('\n')}`);
  }
  return dumpDifference(t);
}

/** A role that another test creates on the same server, in the midst of a reading, leaves the definitions unread. */
export async function messagesOf(t, code) {
  const { findings } = await until('a reading of health with the definitions', async () => {
    const health = await t.health();
    return !health.findings.some(({ message }) => message.startsWith('The definitions could not be read')) && health;
  });
  return findings.flatMap((finding) => (finding.code === code ? finding.message : []));
}
