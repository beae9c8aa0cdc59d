import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { useScenarios } from '../support/scenario.ts';
import { CASE_NAMES, parseCase, readCase } from './case-file.ts';
import { QUICK_CASES } from './quick.ts';
import { runCase, testCases } from './run-case.ts';

const shared = useScenarios();
testCases(shared, QUICK_CASES);

describe.concurrent('a service that says healthy over wrong rows', () => {
  /** Its answers on these routes say `healthy` whatever it has found. */
  async function lying(context, routes) {
    const t = await shared.scenario(context);
    const { call } = t;
    t.call = async (method, route, body) => {
      const answer = await call(method, route, body);
      return method === 'GET' && routes.includes(route) ? { ...answer, body: { ...answer.body, status: 'healthy' } } : answer;
    };
    return t;
  }

  test('fails a case at the first look, although it would mend the rows later', async (context) => {
    context.skip(shared.servers.subscriber.major < 15, 'only disable_on_error shows a stall at once');
    const t = await lying(context, ['/health']);
    await expect(runCase(t, readCase('follow/using-rewrites-every-row'))).rejects.toThrow('is healthy, and its rows differ');
  });

  test('fails the wait for a healthy link', async (context) => {
    const t = await lying(context, ['', '/health']);
    await t.both('create table t (id int primary key)');
    await t.link({ autoHeal: false });
    await t.subscriber('insert into t values (1)');
    await expect(t.converges()).rejects.toThrow('is healthy and caught up, and its rows differ');
  });
});

describe("a case's file", () => {
  test('has a migration and an outcome', () => {
    const isWhole = ({ migrations, expected }) => migrations.length > 0 && expected !== '';
    expect(CASE_NAMES.filter((name) => !isWhole(readCase(name)))).toEqual([]);
  });

  test('gives back the transactions that were written in it', () => {
    const line = fc.stringMatching(/^[a-z][a-z=>;' ]{0,12}[a-z]$/);
    const transaction = fc.array(line, { minLength: 1, maxLength: 3 }).map((lines) => lines.join('\n  '));
    const isReadBack = (transactions) => {
      const { migrations, expected } = parseCase(`== migration\n${transactions.join('\n')}\n\n=> does\nnothing\n`);
      expect({ migrations, expected }).toEqual({ migrations: [transactions], expected: '=> does\nnothing\n' });
    };
    fc.assert(fc.property(fc.array(transaction), isReadBack), { seed: 1 });
  });

  test('is refused for a misspelt section or check', () => {
    expect(() => parseCase('== migrations\nselect 1')).toThrow('no section "migrations"');
    expect(() => parseCase('== checks\nprove: true')).toThrow('prove');
  });
});
