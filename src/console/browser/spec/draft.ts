import { useState } from 'preact/hooks';
import type { Answer, LinkChanges } from '../../../client/shapes.ts';
import { selectionsOf } from '../../../client/widening.ts';
import { formatTableName, parseTableName } from '../../../core/model/table-name.ts';
import type { Binding } from '../parts/fields.tsx';

const GIB = 2 ** 30;
const HOUR = 3600;

type Link = Answer<'link'>;
type Typed =
  | 'tables'
  | 'schemas'
  | 'exclude'
  | 'excludeColumns'
  | 'maxRetainedBytes'
  | 'verifyEverySeconds'
  | 'verifyMaxLoad'
  | 'sourceAdminCredentialId';
type AsIs =
  'sourceCredentialId' | 'subscriberCredentialId' | 'mirror' | 'createTables' | 'setReplicaIdentity' | 'autoHeal' | 'healPolicy';

/** The fields of a spec that can change, as a form holds them: lists by lines, sizes in GiB, periods in hours and shares in percent. */
export type Draft = Record<Typed, string> & Pick<Link, AsIs>;

export type Bind<Values> = <Name extends keyof Values>(name: Name) => Binding<Values[Name]>;

export function useDraft<Values>(initial: Values): [Values, Bind<Values>] {
  const [draft, setDraft] = useState(initial);
  return [draft, (name) => ({ value: draft[name], set: (value) => setDraft((before) => ({ ...before, [name]: value })) })];
}

/** Without a link, a new one's. */
export function draftOf(link: Partial<Link> = {}): Draft {
  const inUnits = (amount: number | undefined, unit: number): string =>
    amount === undefined ? '' : String(Number((amount / unit).toPrecision(4)));
  return {
    sourceCredentialId: link.sourceCredentialId ?? '',
    subscriberCredentialId: link.subscriberCredentialId ?? '',
    sourceAdminCredentialId: link.sourceAdminCredentialId ?? '',
    tables: [...selectionsOf(link).keys()].join('\n'),
    schemas: link.schemas?.join('\n') ?? '',
    exclude: link.exclude?.join('\n') ?? '',
    excludeColumns: link.excludeColumns?.join('\n') ?? '',
    mirror: link.mirror ?? 'tables',
    createTables: link.createTables ?? false,
    setReplicaIdentity: link.setReplicaIdentity ?? false,
    autoHeal: link.autoHeal ?? false,
    healPolicy: link.healPolicy ?? 'additive',
    maxRetainedBytes: inUnits(link.maxRetainedBytes ?? 5 * GIB, GIB),
    verifyEverySeconds: inUnits(link.verifyEverySeconds, HOUR),
    verifyMaxLoad: inUnits(link.verifyMaxLoad ?? 1, 1 / 100),
  };
}

/** What the draft says, in the API's terms. A table that `link` lists keeps its column list and row filter. */
export function fieldsOf(draft: Draft, link: Partial<Link> = {}): Pick<Link, keyof Draft> {
  const entries = new Map(link.tables?.map((entry) => [typeof entry === 'string' ? entry : entry.table, entry]));
  const names = linesOf(draft.tables)?.map((line) => {
    const parsed = parseTableName(line);
    return parsed ? formatTableName(parsed) : line;
  });
  return {
    ...draft,
    sourceCredentialId: draft.sourceCredentialId.trim(),
    subscriberCredentialId: draft.subscriberCredentialId.trim(),
    sourceAdminCredentialId: draft.sourceAdminCredentialId.trim() || undefined,
    tables: names?.map((name) => entries.get(name) ?? name),
    schemas: linesOf(draft.schemas),
    exclude: linesOf(draft.exclude),
    excludeColumns: linesOf(draft.excludeColumns),
    maxRetainedBytes: Math.round(Number(draft.maxRetainedBytes) * GIB),
    verifyEverySeconds: draft.verifyEverySeconds ? Math.round(Number(draft.verifyEverySeconds) * HOUR) : undefined,
    verifyMaxLoad: Number(draft.verifyMaxLoad) / 100,
  };
}

/** Only what was edited, so that what someone else has changed meanwhile stays. */
export function changesOf(draft: Draft, before: Draft, link: Link): LinkChanges {
  const fields = fieldsOf(draft, link);
  const edited = (Object.keys(before) as (keyof Draft)[]).filter((name) => draft[name] !== before[name]);
  return Object.fromEntries(edited.map((name) => [name, fields[name] ?? null]));
}

export function problemOfTables(text: string): string | undefined {
  const bad = linesOf(text)?.find((line) => !parseTableName(line));
  return bad && `${bad} is not schema.table, such as public.orders or public."order items". Put one on each line.`;
}

function linesOf(text: string): string[] | undefined {
  const lines = new Set(text.split('\n').flatMap((line) => line.trim() || []));
  return lines.size > 0 ? [...lines] : undefined;
}
