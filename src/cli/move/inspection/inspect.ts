import { forecastCopies, unreadableLargeObjects } from '../../../core/cutover/copies.ts';
import { checkFenceBypass, oidsStay, otherConsumer } from '../../../core/cutover/left-behind.ts';
import type { DatabaseProperties } from '../../../core/model/cutover.ts';
import { critical, type Finding } from '../../../core/model/finding.ts';
import { DROP_FENCE } from '../../../core/sql/fence.ts';
import { identifier } from '../../../core/sql/quote.ts';
import { readProperties } from '../../../postgres/cutover/properties.ts';
import { type Contents, patiently, readContents } from '../../../postgres/move/contents.ts';
import { heading, isLeftOut, type Subject, scopeOf } from '../move.ts';
import { leaveProvidersOwn } from './provider.ts';

import { checkSourceOwners, checkWayBack } from './rights.ts';
import { type Trial, tryOnTarget } from './trial.ts';

export interface Inspection extends Trial {
  source: Contents;
  target: Contents;
}

/** Asks both servers what is in the way. All that it tries on the target is rolled back. */
export async function inspect(move: Subject, isBegun: boolean): Promise<Inspection> {
  const ends = heading(move);
  const [source, target, properties] = await Promise.all([
    readContents(ends.source),
    readContents(ends.target),
    patiently(ends.source, readProperties),
  ]);
  const ofProvider = isBegun ? [] : leaveProvidersOwn(move, source, target);
  const [trial, ofOwners, ofWayBack] = await Promise.all([
    tryOnTarget(move, source, target, 'rollback'),
    checkSourceOwners(move, source),
    isBegun ? [] : checkWayBack(move, source, target, properties.mayAdvanceOrigins),
  ]);
  const findings = [
    ...checkLocale(source, target, ends.target.database),
    ...ofOwners,
    ...checkSource(move, source, properties),
    ...(isBegun ? [] : checkUnused(move, source, target)),
    ...ofWayBack,
    ...ofProvider,
    ...trial.findings,
  ];
  return { ...trial, source, target, findings };
}

/** It has the name under which the cutover would find the same, so that one --ignore serves both. */
function checkLocale(source: Contents, target: Contents, database: string): Finding[] {
  if (source.locale === target.locale) return [];
  const message = `The target has another encoding or locale, so text could sort or compare differently. The source has ${source.locale}, and the target ${target.locale}.`;
  const remedy = `The move creates the database as it should be, once you have run on the target's server: DROP DATABASE ${identifier(database)};`;
  return [critical('schema-differs', message, remedy, { object: `database:${database}` })];
}

/** What the cutover would say of the source, once the rows have been copied. */
function checkSource(move: Subject, { slots }: Contents, properties: DatabaseProperties): Finding[] {
  const scope = scopeOf(move);
  const copied = properties.unstreamed.filter((table) => (table.extension === null ? !isLeftOut(scope, table) : table.bytes > 0));
  return [
    ...slots.filter((slot) => !slot.startsWith(move.name)).map(otherConsumer),
    ...checkFenceBypass(properties),
    ...properties.withOids.filter((table) => !isLeftOut(scope, table)).map(oidsStay),
    ...(properties.largeObjectOwners.length > 0 ? [unreadableLargeObjects(properties.largeObjectOwners)] : []),
    ...forecastCopies(copied, properties),
  ];
}

function checkUnused({ options }: Subject, source: Contents, target: Contents): Finding[] {
  const fenced = Object.entries({ source, target }).flatMap(([end, { hasFence }]) => (hasFence ? end : []));
  const findings = fenced.map((end) =>
    critical(
      'name-taken',
      `The ${end} has the fence of another move or cutover, so its writes may have moved elsewhere.`,
      `If it is to take writes, clean that move up, and run there: ${DROP_FENCE}`,
    ),
  );
  if (target.largeObjects === 0 || options.seeded) return findings;
  const message = "The target has large objects, which the source's would overwrite.";
  return [
    ...findings,
    critical(
      'target-not-empty',
      message,
      'Name a database that is empty or does not exist yet. If this one is an older copy of the source, add: --seeded',
    ),
  ];
}
