import { against, interleave, medians } from './measure.ts';
import { DUMP, PEER, withContenders } from './moving.ts';

const tableOf = (name, rows) => `
  create table ${name} as select n::bigint as id, n % 1000 as customer, (n % 10000 / 100.0)::numeric(12, 2) as total,
    timestamptz '2020-01-01' + n * interval '1 s' as at, md5(n::text)::uuid as token, repeat(md5(n::text), 2) as note
  from generate_series(1, ${rows}) n;
  alter table ${name} add primary key (id); create index on ${name} (customer, at); create index on ${name} (token)`;

const CHANGE = 'update t set total = total + 1 where id % 1000 = 0';

export default async function () {
  const two = await withContenders([tableOf('a', 1e6), tableOf('b', 1e6)], async (all) => medians(await interleave(all), 's'));
  const one = await withContenders([tableOf('t', 2e6)], async (all, seeded) =>
    medians(await interleave({ ...all, seeded: seeded(CHANGE) }), 's'),
  );
  const ofPeer = [
    { what: `move of one table of 2M rows, against ${PEER}`, ...against(one.move, one[PEER], 's'), atMost: 0.6 },
    { what: 'speed of move --seeded with 0.1% changed, against the same', ...against(one[PEER], one.seeded, 's'), atLeast: 4 },
  ];
  return [
    {
      what: `move of two tables of 1M rows, with its verify, against ${DUMP}`,
      ...against(two.move, two[DUMP], 's'),
      atMost: 0.9,
    },
    ...(one[PEER] ? ofPeer : []),
  ];
}
