import { expect, test } from 'vitest';
import { withoutAttver, withoutMaintain } from '../../../src/core/dump/releases.ts';

const TABLE = 'CREATE TABLE public.t (\n    a integer\n);\n';
const options = (list) => `ALTER TABLE ONLY public.t ALTER COLUMN a SET (${list});\n`;

test.each([
  [options('pg_attver=27975904'), ''],
  [options('n_distinct=5, pg_attver=1'), options('n_distinct=5')],
  [options('n_distinct=5'), options('n_distinct=5')],
])('of %j, %j is kept', (printed, kept) => {
  expect(withoutAttver({ type: 'TABLE', create: TABLE + printed }).create).toBe(TABLE + kept);
});

test.each([
  ['GRANT SELECT,MAINTAIN,UPDATE ON TABLE s.t TO app;\n', 'GRANT SELECT,UPDATE ON TABLE s.t TO app;\n'],
  ['GRANT MAINTAIN ON TABLE s.t TO app;\n', ''],
  ['GRANT SELECT,INSERT,REFERENCES,DELETE,TRIGGER,TRUNCATE,UPDATE ON TABLE s.t TO app;\n', 'GRANT ALL ON TABLE s.t TO app;\n'],
  ['GRANT SELECT ON TABLE s."MAINTAIN" TO app;\n', 'GRANT SELECT ON TABLE s."MAINTAIN" TO app;\n'],
  [
    'ALTER DEFAULT PRIVILEGES FOR ROLE o GRANT SELECT,MAINTAIN ON TABLES TO app;\n',
    'ALTER DEFAULT PRIVILEGES FOR ROLE o GRANT SELECT ON TABLES TO app;\n',
  ],
])('before 17, %j is %j', (printed, kept) => {
  expect(withoutMaintain({ type: 'ACL', create: printed }).create).toBe(kept);
});
