import { against, interleave, medians } from './measure.ts';
import { DUMP, PEER, withContenders } from './moving.ts';

const each = (count, sql) => Array.from({ length: count }, (_, n) => sql(n));
const filled = (columns, values, rows) => [
  `create table t (${columns}); insert into t select ${values} from generate_series(1, ${rows}) n`,
];

const FAR = '20 tables from 20 ms away';

const SHAPES = {
  'an empty database': [],
  '2,000 small tables': each(2000, (n) => `create table t${n} (id int primary key, v text); insert into t${n} values (1, 'a')`),
  'wide rows': filled(
    'id int primary key, v text',
    "n, (select string_agg(md5(n || ':' || m), '') from generate_series(1, 3000) m)",
    2000,
  ),
  'a uuid key': filled('id uuid primary key, v text', 'md5(n::text)::uuid, md5(n::text)', 1e6),
  'a text key': filled('id text primary key, v int', 'md5(n::text), n', 1e6),
  'no key': filled('n int, v text', 'n, md5(n::text)', 1e6),
  '200 partitions': [
    'create table t (id int primary key, v text) partition by hash (id)',
    ...each(200, (n) => `create table p${n} partition of t for values with (modulus 200, remainder ${n})`),
    'insert into t select n, md5(n::text) from generate_series(1, 1000000) n',
  ],
  'ten times the rows': filled('id bigint primary key, v text', 'n, md5(n::text)', 2e7),
  [FAR]: each(
    20,
    (n) =>
      `create table t${n} as select n as id, md5(n::text) as v from generate_series(1, 50000) n; alter table t${n} add primary key (id)`,
  ),
  '5,000 large objects': ['select lo_from_bytea(0, repeat(md5(n::text), 300)::bytea) from generate_series(1, 5000) n'],
};

export default async function () {
  const figures = [];
  for (const [shape, schema] of Object.entries(SHAPES).filter(([name]) => name.match(process.env.REPLORCH_BENCH_SHAPE ?? ''))) {
    console.log(shape);
    const seconds = await withContenders(schema, async (all) => medians(await interleave(all, 1), 's'), shape === FAR ? 20 : 0);
    for (const baseline of [DUMP, PEER].filter((name) => seconds[name]))
      figures.push({ what: `move of ${shape}, against ${baseline}`, ...against(seconds.move, seconds[baseline], 's') });
  }
  return figures;
}
