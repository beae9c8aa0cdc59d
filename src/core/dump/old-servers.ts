import { inLaterWords } from '../sql/versioned.ts';
import type { DumpEntry } from './entry.ts';

/** A constant of a type that holds floats, or an array of such. */
const FLOAT_CONSTANT = /'([-+.,\de(){}<>[\]" ]+)'::(real|double precision|point|line|lseg|box|path|polygon|circle)\b/g;
const NUMBER = /\d+(\.\d+)?(e[-+]\d+)?/g;

/**
 * The entry in a form that is the same whether a server before 12 has printed it or a later one. It is only for comparing: an older
 * server has no access methods, says PROCEDURE in a trigger, and prints a float with all its digits.
 */
export function asAnyVersionPrints(entry: DumpEntry): Pick<DumpEntry, 'create' | 'accessMethod'> {
  const worded = entry.type.endsWith('TRIGGER') ? inLaterWords(entry.create) : entry.create;
  const create = worded.replace(FLOAT_CONSTANT, (_constant, value: string, type: string) => {
    const exact = (digits: string): string => String(type === 'real' ? Math.fround(Number(digits)) : Number(digits));
    return `'${value.replace(NUMBER, exact)}'::${type}`;
  });
  return { create, accessMethod: entry.accessMethod === 'heap' ? '' : entry.accessMethod };
}
