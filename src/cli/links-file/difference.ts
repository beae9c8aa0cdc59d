import { isDeepStrictEqual } from 'node:util';
import { columnList } from '../../client/wording/widening.ts';
import { type LinkRequest, type LinkSpec, linkPatchSchema, linkRequestSchema, selectionOf } from '../../core/model/spec.ts';

type Field = keyof LinkRequest;

export interface FieldChange {
  field: Field;
  /** Null where the field is not set. */
  from: unknown;
  to: unknown;
  /** It cannot be changed on a link that exists. */
  fixed: boolean;
}

/** What would make the fleet match a file. */
export interface Difference {
  create: LinkRequest[];
  update: { name: string; changes: FieldChange[] }[];
  unchanged: string[];
  /** In the fleet, and not in the file. */
  unlisted: string[];
}

const FIELDS = Object.keys(linkRequestSchema.shape) as Field[];
/** A file that leaves these out accepts what the link has: an adopted link brings its own. */
const CHOSEN_BY_THE_SERVICE: Field[] = ['publicationName', 'otherPublications', 'subscriptionName', 'slotName'];

/** `stored` holds the specs of those links of the fleet that the file lists. */
export function differenceOf(wanted: readonly LinkRequest[], fleet: readonly string[], stored: readonly LinkSpec[]): Difference {
  const specs = new Map(stored.map((spec) => [spec.name, spec]));
  const listed = new Set(wanted.map(({ name }) => name));
  const compared = wanted.flatMap((link) => {
    const spec = specs.get(link.name);
    return spec ? [{ name: link.name, changes: changesOf(spec, link) }] : [];
  });
  return {
    create: wanted.filter(({ name }) => !specs.has(name)),
    update: compared.filter(({ changes }) => changes.length > 0),
    unchanged: compared.filter(({ changes }) => changes.length === 0).map(({ name }) => name),
    unlisted: fleet.filter((name) => !listed.has(name)),
  };
}

export function changesOf(spec: LinkSpec, wanted: LinkRequest): FieldChange[] {
  // An adopted subscription also brings the pglogical options that the file leaves out.
  const link = spec.adopt && spec.pglogical ? { ...wanted, pglogical: { ...spec.pglogical, ...wanted.pglogical } } : wanted;
  // A link that has turned round runs on objects that its cutover made.
  const replaced: Field[] = spec.direction ? [...CHOSEN_BY_THE_SERVICE, 'adopt', 'seeded'] : [];
  return FIELDS.filter(
    (field) => !replaced.includes(field) && (link[field] !== undefined || !CHOSEN_BY_THE_SERVICE.includes(field)),
  )
    .filter((field) => !isDeepStrictEqual(meaning(spec, field), meaning(link, field)))
    .map((field) => ({ field, from: spec[field] ?? null, to: link[field] ?? null, fixed: !(field in linkPatchSchema.shape) }));
}

/** The same for every spelling: order does not count in a list, and an empty list or object is none. */
function meaning(spec: LinkRequest, field: Field): unknown {
  const value = spec[field];
  if (Array.isArray(value)) return value.length === 0 ? undefined : new Set(value.map(describeEntry));
  return typeof value === 'object' && Object.keys(value).length === 0 ? undefined : value;
}

/** A schema or a table, with its columns and filter, in one line. */
export function describeEntry(entry: NonNullable<LinkSpec['tables']>[number]): string {
  const { table, columns, where } = selectionOf(entry);
  return [table, columns && `(${columnList(columns)})`, where && `where ${where}`].filter(Boolean).join(' ');
}
