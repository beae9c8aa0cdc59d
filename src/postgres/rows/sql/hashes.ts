import { identifier } from '../../../core/sql/quote.ts';
import type { Hashes } from '../../../core/sql/versioned.ts';
import { commonType, comparable, type PairedColumn, printed } from './comparable.ts';
import { bytesOf } from './encoding.ts';

/** Types whose binary forms are equal exactly if their texts are, in every version. */
const PLAIN_TYPES = /^(boolean|smallint|integer|bigint|uuid|bytea|text|character varying|date|timestamp with(out)? time zone)$/;

function isUnconverted(column: PairedColumn): boolean {
  return comparable(column) === `r.${column.alias}`;
}

function exactBytes(column: PairedColumn): string {
  const { alias, own, other, transfer } = column;
  // Send functions convert text to the client's encoding.
  if (transfer) return bytesOf(printed(comparable(column)), transfer);
  const plain = own.base === other.base && PLAIN_TYPES.test(own.base) && isUnconverted(column);
  return plain && own.sendFunction ? `${identifier(own.sendFunction)}(r.${alias})` : `textsend(${printed(comparable(column))})`;
}

/** An array of bytea that is the same on both sides exactly if the values of `columns` are. */
export function exactValues(columns: PairedColumn[]): string {
  return `array[${columns.map(exactBytes).join(', ')}]::bytea[]`;
}

/**
 * A cheap 64-bit hash of a row, to be summed. Different rows get different checksums, but equal ones may too (NaN has
 * many bit patterns), so a mismatch only nominates a row: the hash of its exact values decides.
 */
export function checksum({ areExtended, ofByteaArray, mixed }: Hashes, columns: PairedColumn[]): string {
  const hashes: string[] = [];
  const binary: string[] = [];
  for (const [place, column] of columns.entries()) {
    const { sendFunction } = column.own;
    const type = commonType(column);
    const needsBytes = column.transfer && (type !== 'text' || column.transfer.converts);
    if (!sendFunction || !type || !isUnconverted(column) || needsBytes) {
      binary.push(exactBytes(column));
      continue;
    }
    const direct = areExtended && directHash(type, `r.${column.alias}::${type}`, 2 * place + 1);
    if (direct) hashes.push(`coalesce(${direct}, 0)`);
    // The two sides' types may differ, as integer and bigint do, and a send function's bytes with them.
    else
      binary.push(column.own.base === column.other.base ? `${identifier(sendFunction)}(r.${column.alias})` : exactBytes(column));
  }
  if (binary.length > 0) hashes.push(ofByteaArray(`array[${binary.join(', ')}]`));
  // Without this last mixing, two rows that swapped one of their values would leave the sum nearly as it was.
  return columns.length === 1 ? hashes.join() : mixed(hashes.join(' # '));
}

/** Only for types whose hash function tells all values apart: that of numeric ignores sign and scale, that of float -0. */
function directHash(type: string, value: string, seed: number): string | undefined {
  switch (type) {
    case 'boolean':
    case 'smallint':
    case 'integer':
      return `hashint4extended(${value}::integer, ${seed})`;
    case 'bigint':
      // The function folds the two halves into one, so the upper half goes in again.
      return `hashint8extended(${value}, ${seed}) # hashint8extended(${value} >> 32, ${seed + 1})`;
    case 'uuid':
      return `uuid_hash_extended(${value}, ${seed})`;
    case 'text':
      return `hashtextextended(${value} collate "C", ${seed})`;
    case 'jsonb':
      // Its binary form is its text, copied once more. Its own hash function takes 1.0 for 1.00.
      return directHash('text', `${value}::text`, seed);
    default:
      return undefined;
  }
}
