import * as z from 'zod';

/** A WAL position, such as 0/16B3748. */
export type Lsn = string;

export const LSN_PATTERN = /^[0-9A-F]{1,8}\/[0-9A-F]{1,8}$/i;

/** A position as a server prints it. 19 pads it with zeros, which are taken off, so that equal positions are equal as text. */
export const lsnSchema = z.string().transform((text) => formatLsn(lsnValue(text)));

export function lsnValue(lsn: Lsn): bigint {
  const [high, low] = lsn.split('/');
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}

export function formatLsn(value: bigint): Lsn {
  return `${(value >> 32n).toString(16)}/${(value & 0xffff_ffffn).toString(16)}`.toUpperCase();
}

export function reached(position: Lsn, target: Lsn): boolean {
  return lsnValue(position) >= lsnValue(target);
}

export function bytesBetween(earlier: Lsn, later: Lsn): number {
  return Math.max(0, Number(lsnValue(later) - lsnValue(earlier)));
}
