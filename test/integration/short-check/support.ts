import { afterEach, beforeEach, expect, vi } from 'vitest';
import { tableStatuses } from '../../../src/core/diagnose.ts';
import { isPermitted } from '../../../src/core/model/policy.ts';
import { needsDefinitions, needsPeek } from '../../../src/core/plan.ts';
import { reconcile, takeIn } from '../../../src/core/reconcile.ts';
import * as shortChecks from '../../../src/core/short-check/short-check.ts';

export const checks = [];

const plain = (value) => JSON.parse(JSON.stringify(value));
const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();

function outcomeOf(context, { steps, report, tables }) {
  return plain({
    spec: context.spec,
    state: context.state,
    report: { ...report, findings: sorted(report.findings) },
    actions: sorted(steps.map(({ action }) => action)),
    toRun: steps.filter((step) => isPermitted(context, step)),
    tables,
  });
}

function compare({ observation, answers, jobs }, { oids }, { context, conclusion }) {
  const full = reconcile(observation, jobs, answers);
  const draft = takeIn(observation, jobs);
  checks.push({
    judged: oids.map((oid) => conclusion.state.tables[oid]?.name),
    ran: conclusion.steps.filter((step) => isPermitted(context, step)).map(({ kind }) => kind),
    short: { ...outcomeOf(context, conclusion), asked: ['stalled' in answers, 'definitions' in answers] },
    full: {
      ...outcomeOf(full.context, { ...full, tables: tableStatuses(full.context) }),
      asked: [needsPeek(draft), needsDefinitions(draft)],
    },
  });
}

/** Sets every short check in the calling file against a full one of the same evidence. */
export function compareWithFullChecks() {
  beforeEach(() => {
    const { shortCheck } = shortChecks;
    const spy = vi.spyOn(shortChecks, 'shortCheck').mockImplementation((last, evidence, selection) => {
      const judgement = shortCheck(last, evidence, selection);
      if (judgement) compare(evidence, selection, judgement);
      return judgement;
    });
    return () => spy.mockRestore();
  });

  afterEach(() => {
    for (const { short, full } of checks.splice(0)) expect(short).toEqual(full);
  });
}

export const QUIET = Array.from({ length: 40 }, (_, n) => `quiet${n}`);
export const QUIET_TABLES = QUIET.map((name) => `create table ${name}(id int primary key, v text)`);

/** Ticks until a check has judged nothing but its control, a table to which nothing has happened. */
export function comesToRest(t) {
  const from = checks.length;
  return t.ticksUntil('a check of no table', () => checks.slice(from).some(({ judged }) => judged.length === 1));
}

export async function atRest(shared, context, fields = {}, prepare = undefined) {
  const t = await shared.scenario(context);
  await t.both(...QUIET_TABLES);
  await prepare?.(t);
  await t.link({ schemas: ['public'], copyData: false, ...fields });
  await comesToRest(t);
  return t;
}
