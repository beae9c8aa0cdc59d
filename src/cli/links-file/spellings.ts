import type { LinkSpec } from '../../core/model/spec.ts';
import { bytes, qualifiedTable, seconds, share } from '../arguments.ts';

/** Another way to write a field's value, such as the way that its flag takes. */
interface Spelling {
  /** The value as the API takes it. What it cannot read is given back, for the schema to refuse. */
  read(value: unknown): unknown;
  /** The further form, as JSON Schema. */
  form?: object;
  /** What to say of a value that is of no use. */
  hint?: string;
}

function fromText(parse: (text: string) => unknown): Spelling['read'] {
  return (value) => {
    try {
      return typeof value === 'string' ? parse(value) : value;
    } catch {
      return value;
    }
  };
}

/** Text with a comma could be one name or several, so it is not taken for either. */
function listOf(readItem: Spelling['read'] = (item) => item): Spelling {
  const isOne = (value: unknown): boolean => typeof value === 'string' && !value.includes(',');
  return {
    read: (value) => {
      const list: unknown = isOne(value) ? [value] : value;
      return Array.isArray(list) ? list.map(readItem) : list;
    },
    form: { type: 'string', pattern: '^[^,]+$' },
    hint: 'must be a list, such as [one, other]',
  };
}

function fields(spellings: Record<string, Spelling>): Spelling['read'] {
  const byField = new Map(Object.entries(spellings));
  return (value) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).map(([field, each]) => [field, byField.get(field)?.read(each) ?? each]))
      : value;
}

const QUANTITY = { type: 'string', pattern: '^[0-9]+(\\.[0-9]+)? ?[A-Za-z]*$' };
const size: Spelling = { read: fromText(bytes), form: QUANTITY, hint: 'must be a size, such as 4096, 64MB or 5GB' };
const duration: Spelling = { read: fromText(seconds), form: QUANTITY, hint: 'must be a duration, such as 90s, 10m, 2h or 1d' };
const choice: Spelling = { read: fromText((text) => text.trim().toLowerCase()) };
const table: Spelling = { read: fromText(qualifiedTable) };
const side = (field: keyof LinkSpec): Spelling => ({
  read: fields({ sslmode: choice }),
  hint: `must hold fields such as host and database; a credential's id goes in ${field}`,
});

const SELECTION = { table, columns: listOf() };
const selection = fields(SELECTION);
const PGLOGICAL = {
  conflictResolution: choice,
  applyDelaySeconds: duration,
  forwardOrigins: {
    read: (value) => (choice.read(value) === 'none' ? [] : listOf(choice.read).read(value)),
    form: { enum: ['all', 'none'] },
  },
} satisfies Record<string, Spelling>;
const LINK = {
  tables: listOf((entry) => selection(table.read(entry))),
  schemas: listOf(),
  healPolicy: choice,
  engine: choice,
  mirror: choice,
  maxRetainedBytes: size,
  releaseAtBytes: size,
  verifyEverySeconds: duration,
  verifyMaxLoad: {
    read: fromText(share),
    form: { type: 'string', pattern: '^[0-9]*\\.?[0-9]+ ?%?$' },
    hint: 'must be a share from 0.05 to 1, such as 0.25 or 25%',
  },
  pglogical: { read: fields(PGLOGICAL) },
  source: side('sourceCredentialId'),
  subscriber: side('subscriberCredentialId'),
} satisfies Partial<Record<keyof LinkSpec, Spelling>>;

/** By the field's own name, wherever in a link it stands. */
export const SPELLINGS: ReadonlyMap<PropertyKey, Spelling> = new Map(Object.entries({ ...SELECTION, ...PGLOGICAL, ...LINK }));

/** As in a Compose file, a top-level field whose name starts like this only holds anchors. */
export const EXTENSION = /^x-/;

/** A link of the file as the API would take it. */
export const linkInApiSpelling: Spelling['read'] = fields(LINK);
