import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readArchive } from '../../../src/core/dump/archive.ts';
import { findPgDump } from '../../../src/local/postgres/find-pg-dump.ts';
import { useScenarios } from '../../support/scenario.ts';
import { PASSWORD } from '../../support/servers.ts';

const shared = useScenarios();

test("an archive is read as pg_restore lists it, whatever the objects' text, and a damaged one is refused", async (context) => {
  const t = await shared.scenario(context);
  const header = '--\n-- Name: x; Type: TABLE; Schema: public; Owner: postgres\n--\n';
  const comments = [header, 'é 😀', ...fc.sample(fc.string({ minLength: 1 }), { seed: 1, numRuns: 20 })];
  await t.source(...comments.map((text, n) => `create view v${n} as select 1; comment on view v${n} is $c$ ${text} $c$`));
  const { server, database } = t.from;
  const program = findPgDump(server.major);
  const place = ['-h', '127.0.0.1', '-p', String(server.port), '-U', 'postgres', database];
  const archive = execFileSync(program, ['-Fc', '--schema-only', ...place], { env: { PGPASSWORD: PASSWORD } });
  const listing = execFileSync(join(dirname(program), 'pg_restore'), ['--list', '--create'], {
    input: archive,
    encoding: 'utf8',
  });

  const entries = readArchive(archive);
  const listed = listing.split('\n').filter((line) => /^\d/.test(line));
  expect(
    entries.map(({ id, oid, type, schema, name, owner }) => `${id}; ${oid} ${type} ${schema || '-'} ${name} ${owner}`),
  ).toEqual(listed.map((line) => line.replace(/; \d+ /, '; ')));
  const comment = entries.find(({ name }) => name === 'VIEW v0');
  expect(comment.create).toContain(header);
  expect(comment.needs).toEqual([entries.find(({ name }) => name === 'v0').id]);

  const cutShort = fc.nat(archive.length - 1).map((length) => archive.subarray(0, length));
  fc.assert(
    fc.property(cutShort, (bytes) => void expect(() => readArchive(bytes)).toThrow(RangeError)),
    { seed: 1 },
  );
});
