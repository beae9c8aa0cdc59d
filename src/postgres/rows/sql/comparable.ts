import { withoutTrailingZeros } from '../../../core/sql/portable.ts';
import type { ColumnFacts } from '../table-facts.ts';
import type { Transfer } from './encoding.ts';

/** One replicated column as a side sees it, with its counterpart on the other server. */
export interface PairedColumn {
  /** The name under which the side's row source exposes it. */
  alias: string;
  own: ColumnFacts;
  other: ColumnFacts;
  transfer: Transfer | undefined;
  /** One server prints a float with all its digits, and the other with the fewest that tell it apart. */
  printsFloatsUnequally: boolean;
}

const INTEGERS = ['smallint', 'integer', 'bigint'];
const FLOATS = ['real', 'double precision'];
const NUMBERS = [...INTEGERS, ...FLOATS, 'numeric'];
const STRINGS = ['text', 'character varying'];
const MOMENTS = ['date', 'timestamp without time zone', 'timestamp with time zone'];
const DOCUMENTS = ['json', 'jsonb'];
const GEOMETRIC_SEND_FUNCTIONS: Record<string, string> = {
  point: 'point_send',
  line: 'line_send',
  lseg: 'lseg_send',
  box: 'box_send',
  path: 'path_send',
  polygon: 'poly_send',
  circle: 'circle_send',
};

/** A type that holds every value of both columns and compares with both through their indexes. */
export function commonType({ own, other }: PairedColumn): string | undefined {
  const both = (family: string[]): boolean => family.includes(own.base) && family.includes(other.base);
  if (both(STRINGS)) return 'text';
  if (own.base === other.base) return own.base;
  return both(INTEGERS) ? 'bigint' : undefined;
}

/** The value as its type prints it, which is what the stream carries. A cast to text differs for boolean, inet and char(n). */
export function printed(value: string): string {
  return `case when num_nulls(${value}) = 0 then concat(${value}) end`;
}

/** An expression that prints the same on both sides exactly if the subscriber lost nothing of the value. */
export function comparable(column: PairedColumn): string {
  const { alias, own, other } = column;
  const value = `r.${alias}`;
  const exactFloats = column.printsFloatsUnequally && own.base === other.base ? withExactFloats(own) : undefined;
  if (own.base === other.base && own.modifier === other.modifier && !padsUnequally(column) && !exactFloats) return value;
  const isArray = own.base.endsWith('[]');
  if (isArray !== other.base.endsWith('[]')) return value;
  const normalize = exactFloats ?? normalizer(own.base.replace('[]', ''), other.base.replace('[]', ''));
  if (!normalize) return value;
  if (!isArray) return normalize(value);
  const elements = `array(select ${normalize('element')} from unnest(${value}) element)`;
  return `case when ${value} is not null then concat(array_dims(${value}), ${elements}) end`;
}

/** For a type that holds floats, a form that no version prints differently. That of a float can be cast back, as a key's must. */
function withExactFloats({ base, isRecordWithFloats }: ColumnFacts): ((value: string) => string) | undefined {
  const type = base.replace('[]', '');
  if (isRecordWithFloats) return (value) => `encode(record_send(${value}), 'hex')`;
  const send = GEOMETRIC_SEND_FUNCTIONS[type];
  if (send) return (value) => `encode(${send}(${value}), 'hex')`;
  if (!FLOATS.includes(type)) return undefined;
  return (value) =>
    `case when abs(${value}) < 'infinity' then to_char(${value}::float8, '9.9999999999999999EEEE') else ${value}::text end`;
}

/** SQL_ASCII pads char(n) to n bytes, and every other encoding to n characters. */
function padsUnequally({ own, transfer }: PairedColumn): boolean {
  if (!transfer || transfer.converts || transfer.own === transfer.other) return false;
  return own.base.replace('[]', '') === 'bpchar' && own.modifier >= 0;
}

function normalizer(own: string, other: string): ((value: string) => string) | undefined {
  const both = (family: string[]): boolean => family.includes(own) && family.includes(other);
  if (both(INTEGERS)) return undefined;
  if (both(NUMBERS)) return FLOATS.includes(own) ? floatDigits : (value) => withoutTrailingZeros(`${value}::numeric`);
  if (own !== other && both(MOMENTS)) return (value) => `${value}::timestamptz`;
  if (own !== other && both(DOCUMENTS)) return (value) => `${value}::jsonb`;
  if (both([...STRINGS, 'bpchar']) && !both(STRINGS)) return (value) => `rtrim(${value}::text)`;
  return undefined;
}

/** A direct cast to numeric drops digits, and numeric has no infinity before 14. */
function floatDigits(value: string): string {
  return `case when abs(${value}) = 'infinity' then ${value}::text else ${withoutTrailingZeros(`${value}::text::numeric`)} end`;
}
