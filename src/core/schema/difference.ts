import type { Context } from '../model/context.ts';
import type { Finding, FindingCode } from '../model/finding.ts';
import type { Proposal } from '../model/proposal.ts';
import { approve, NO_REMEDY } from '../model/remedy.ts';
export type DifferenceKind =
  | 'missing-table'
  | 'table-name'
  | 'missing-partition'
  | 'old-partition'
  | 'inheritance'
  | 'missing-column'
  | 'column-name'
  | 'column-type'
  | 'binary-transfer'
  | 'generated-column'
  | 'required-column'
  | 'extra-column'
  | 'temporary-default'
  | 'queued-column'
  | 'spent-stand-in'
  | 'key'
  | 'stricter-constraint'
  | 'missing-type'
  | 'type-name'
  | 'type-definition'
  | 'label-name'
  | 'missing-label'
  | 'definition';

/** The action that removes a difference. Its table and its reason are the difference's, unless it gives its own. */
export type Fix = Omit<Proposal, 'reason'> & { reason?: string };

/** What a difference does to the link. Unless it gives a remedy, that is to approve the fix. */
export interface Harm {
  code: FindingCode;
  severity: Finding['severity'];
  /** A sentence to follow the difference's own. */
  effect?: string | undefined;
  remedy?: string | undefined;
  /** The stalled transaction, if that is what shows it. */
  lsn?: string | undefined;
  /** A server has refused its fix. */
  refused?: boolean;
}

/** One way in which the subscriber's tables, types or other objects differ from the source's. */
export interface Difference {
  kind: DifferenceKind;
  table?: string | undefined;
  column?: string | undefined;
  /** What it is about, where that is no table. */
  object?: string;
  /** The keys of the definitions that the mirror is to make, change or drop for it. */
  keys?: string[];
  /** The difference in a sentence. */
  text: string;
  /** Absent if the link's health does not depend on it. */
  harm?: Harm | undefined;
  /** Differences that must be removed together share one. */
  fix?: Fix | undefined;
}

/** For a difference that is worth knowing of, and needs nothing done. */
export function harmless(code: FindingCode, effect: string): Harm {
  return { code, severity: 'info', effect, remedy: NO_REMEDY };
}

export function findingOf(context: Context, { table, column, object, text, harm, fix }: Difference): Finding[] {
  if (!harm) return [];
  const { code, severity, effect, lsn, refused, remedy = fix ? approve(context, fix.kind) : NO_REMEDY } = harm;
  return [
    {
      code,
      severity,
      message: effect ? `${text} ${effect}` : text,
      remedy,
      table,
      column,
      ...(object && { object }),
      ...(lsn && { lsn }),
      ...(refused && { refused }),
    },
  ];
}

export function proposalsOf(differences: readonly Difference[]): Proposal[] {
  const proposals = new Map<Fix, Proposal>();
  for (const { table, text, fix } of differences)
    if (fix && !proposals.has(fix)) proposals.set(fix, { table, reason: text, ...fix });
  return [...proposals.values()];
}
