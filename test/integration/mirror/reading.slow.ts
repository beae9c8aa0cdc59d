// Only the definitions of a relation that has changed are read again. That must come to the same as reading them all.
import { describe, test, vi } from 'vitest';
import * as z from 'zod';
import { DEFINITIONS_VERSION } from '../../../src/postgres/catalog/version.ts';
import { readDefinitions } from '../../../src/postgres/definitions/read.ts';
import { withSession } from '../../../src/postgres/session.ts';
import { startServer } from '../../support/servers.ts';
import { library } from './library.ts';

const QUIET = Array.from({ length: 100 }, (_, n) => `create table quiet${n} (id int primary key, v text not null default 'v')`);

const MIGRATIONS = [
  // So every kind of definition is read as a change once.
  `do $$ declare each regclass; begin for each in select oid from pg_class where oid > 16383 and relkind in ('r', 'p', 'v', 'm', 'S')
    and relname !~ '^quiet' and oid not in (select objid from pg_depend where deptype = 'e')
    loop execute format('grant select on %s to public', each); end loop; end $$`,
  "alter table quiet1 add n int default 1 check (n > 0), add book bigint references books; comment on column quiet1.n is 'n'",
  'alter table books rename id to book_id',
  'alter table books rename to volumes',
  'alter table volumes add pages int',
  "comment on table volumes is 'new'; comment on index books_like is null; comment on column quiet1.n is null",
  'alter sequence countdown rename to tickets',
  'alter sequence tickets owned by quiet2.id',
  'alter sequence tickets owned by none',
  'alter sequence book_numbers rename to volume_numbers',
  'alter table volumes alter book_id set increment by 7',
  'revoke usage on volume_numbers from reader',
  'alter table volumes set (toast.autovacuum_enabled = true)',
  'alter statistics books_together rename to together',
  'alter policy own on fines using (id in (select id from quiet3))',
  'alter table quiet3 rename id to serial_number',
  'alter table quiet3 rename to quiet_three',
  'alter table fines disable rule keep',
  'create constraint trigger seen after insert on quiet4 from quiet5 for each row execute function enrol()',
  'alter table quiet5 rename to quiet_five',
  'alter index visits_note_idx rename to by_note',
  "create table visits_2031 (like visits); alter table visits attach partition visits_2031 for values from ('2031-01-01') to ('2032-01-01')",
  'truncate fines; alter table visits detach partition visits_2030',
  'alter table people add born date not null default current_date',
  'alter table staff no inherit people',
  'create unique index by_v on quiet6 (v); alter table quiet7 add foreign key (v) references quiet6 (v)',
  'alter table quiet8 add place shelf; create index on quiet8 (((place).number))',
  'alter type shelf rename attribute number to position cascade',
  'alter type shelf rename to rack',
  'create view joined as select * from quiet9 join quiet10 using (id, v); alter table quiet11 add whole quiet12[]',
  'alter table quiet9 add w int; alter table quiet10 rename v to w',
  'alter table quiet12 rename to quiet_twelve',
  'refresh materialized view cloth_list with no data',
  'alter table quiet18 replica identity full; alter table quiet19 replica identity nothing; create table bare ()',
  'grant select (v) on quiet13 to reader; alter table quiet14 owner to reader; alter table quiet15 set unlogged',
  'alter extension citext add table quiet16; alter table quiet17 add n int',
  'drop table loans, quiet_twelve cascade',
];
/** One gives an index another id and nothing else, and the other takes functions along. */
const REACH_FURTHER = ['alter table quiet6 add constraint by_v unique using index by_v', 'drop table volumes cascade'];

describe.for([14, 18])('on %d', (version) => {
  test.for([true, false])(
    'for a mirror (%s), each change reads as everything does',
    async (isMirror, { expect, onTestFinished }) => {
      const server = await startServer({ version, side: 'source' });
      onTestFinished(() => server.destroy());
      const run = (...sql) => server.run('postgres', 'postgres', sql);
      const extensions = ['citext', 'btree_gist', 'pg_trgm'].map((name) => `create extension ${name}`);
      await run('create role reader', ...extensions, ...library('reader'), ...QUIET);

      await withSession(server.endpoint('postgres', 'postgres'), {}, async (session) => {
        const eachRow = vi.spyOn(session, 'eachRow');
        const read = async (place) =>
          readDefinitions(
            session,
            `${server.port} ${place}`,
            await session.value(z.string(), `select ${DEFINITIONS_VERSION}`),
            isMirror,
          );
        await read('kept');
        const readWhole = [];
        for (const sql of [...MIGRATIONS, ...REACH_FURTHER]) {
          await run(sql);
          eachRow.mockClear();
          const changes = await read('kept');
          if (eachRow.mock.calls.some(([, values]) => values.length === 0)) readWhole.push(sql);
          expect(changes, sql).toEqual(await read(sql));
        }
        expect(readWhole).toEqual(REACH_FURTHER);
      });
    },
  );
});
