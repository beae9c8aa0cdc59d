import { type Context, isFullyObserved } from '../model/context.ts';
import { isMapped, type MappedTable } from '../model/table-pair.ts';
import { findTypeDefinitions } from '../schema/alter-type.ts';
import { findBinaryTransfer } from '../schema/binary-transfer.ts';
import { findColumnTypes } from '../schema/change-type.ts';
import { findStricterConstraints } from '../schema/constraints.ts';
import { findMissingTypes, findTypeNames } from '../schema/custom-types.ts';
import type { Difference } from '../schema/difference.ts';
import { findEnumLabels } from '../schema/enum-labels.ts';
import { findExtraColumns } from '../schema/extra-columns.ts';
import { findGeneratedColumns } from '../schema/generated-columns.ts';
import { findInheritance } from '../schema/inheritance.ts';
import { findKeys } from '../schema/keys.ts';
import { findMissingColumns, findTemporaryDefaults } from '../schema/new-columns.ts';
import { findMissingPartitions, findOldPartitions } from '../schema/partitions.ts';
import { findColumnNames } from '../schema/rename-columns.ts';
import { findTableNames } from '../schema/rename-tables.ts';
import { findMissingTables } from './create-table.ts';
import { findQueuedColumns, findSpentStandIns } from './stand-ins.ts';

type Finder = (context: Context) => Difference[];

function inEachTable(find: (context: Context, pair: MappedTable) => Difference[]): Finder {
  return (context) => context.pairs.filter(isMapped).flatMap((pair) => find(context, pair));
}

/** Their findings keep this order, in which a cause comes before its effects. */
const FINDERS: Finder[] = [
  inEachTable(findQueuedColumns),
  findMissingTables,
  inEachTable(findMissingPartitions),
  inEachTable(findOldPartitions),
  inEachTable(findMissingColumns),
  inEachTable(findTemporaryDefaults),
  inEachTable(findSpentStandIns),
  inEachTable(findGeneratedColumns),
  findMissingTypes,
  findTypeNames,
  findEnumLabels,
  inEachTable(findKeys),
  inEachTable(findExtraColumns),
  findTableNames,
  inEachTable(findColumnNames),
  findBinaryTransfer,
  inEachTable(findColumnTypes),
  findTypeDefinitions,
  inEachTable(findStricterConstraints),
  findInheritance,
];

/** Those that the stream depends on. Those of the other definitions join them in the plan. */
export function findDifferences(context: Context): Difference[] {
  return isFullyObserved(context) ? FINDERS.flatMap((find) => find(context)) : [];
}
