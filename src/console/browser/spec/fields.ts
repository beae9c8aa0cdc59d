// Every field of a spec, as the form shows it. A field that is missing here does not compile.
import type { CredentialInput, LinkInput } from '../../../client/shapes.ts';

type Leaves<Spec> = {
  [Name in keyof Spec & string]-?: NonNullable<Spec[Name]> extends string | number | boolean | unknown[]
    ? Name
    : `${Name}.${keyof NonNullable<Spec[Name]> & string}`;
}[keyof Spec & string];

export type Path = Leaves<LinkInput>;

export type Input =
  | { kind: 'text' | 'credential'; required?: boolean; pattern?: string }
  | { kind: 'lines' }
  | { kind: 'tick' }
  /** With `isList`, the value is a list of the one that is chosen, or an empty one for `none`. */
  | { kind: 'choice'; options: Record<string, string>; isList?: boolean }
  /** The form shows the value divided by `unit`. */
  | { kind: 'number'; unit?: number; min: number; max?: number; required?: boolean };

export interface Field {
  label: string;
  input: Input;
  help?: string;
  /** The help once a cutover has turned the link round. */
  turnedHelp?: string;
  /** What a new link's form starts with. */
  initial?: string;
  /** The option of the command line that a remedy names it by. */
  flag?: string;
  /** It cannot be changed once the link exists. */
  isFixed?: boolean;
}

export const TICKED = 'yes';

const GIB = 2 ** 30;
const HOUR = 3600;
const TEXT: Input = { kind: 'text' };
const LINES: Input = { kind: 'lines' };
const TICK: Input = { kind: 'tick' };
const PORT: Input = { kind: 'number', min: 1, max: 65535 };

export const SSL_MODES = ['require', 'verify-full', 'verify-ca', 'prefer', 'allow', 'disable'];

export const optionsOf = (values: string[]): Record<string, string> => Object.fromEntries(values.map((value) => [value, value]));
const optionally = (values: string[]): Input => ({ kind: 'choice', options: { '': 'not set', ...optionsOf(values) } });
const fixed = (label: string, input: Input, more: Partial<Field> = {}): Field => ({ label, input, isFixed: true, ...more });

export const FIELDS: Record<Path, Field> = {
  name: fixed(
    'Name',
    { kind: 'text', required: true, pattern: String.raw`\s*[\w\-]{1,63}\s*` },
    { help: 'Letters, digits, - and _.' },
  ),
  sourceCredentialId: {
    label: 'Source credential',
    input: { kind: 'credential', required: true },
    help: 'The role that replicates. Give the id of a stored credential, or store a login now.',
    turnedHelp: 'The role that owns the subscription, unless there is an admin credential. It replicates after going back.',
  },
  sourceAdminCredentialId: {
    label: 'Source admin credential',
    input: { kind: 'credential' },
    help: 'The role that owns the publication, if that is another one.',
    turnedHelp: 'The role that owns the subscription, if that is another one.',
  },
  subscriberCredentialId: {
    label: 'Subscriber credential',
    input: { kind: 'credential', required: true },
    help: 'The role that owns the subscription.',
    turnedHelp: 'The role that replicates, and owns the publication.',
  },

  tables: { label: 'Tables', input: LINES, help: 'One on each line, such as public.orders.' },
  schemas: { label: 'Schemas', input: LINES, help: 'Every table in these, now and later. * stands for every schema.' },
  exclude: { label: 'Tables to leave out', input: LINES, help: 'Patterns, such as public.audit_*.', flag: '--exclude' },
  excludeColumns: {
    label: 'Columns to keep on the source',
    input: LINES,
    help: 'Patterns, such as *.*.email.',
    flag: '--exclude-column',
  },
  mirror: {
    label: 'Mirror',
    input: {
      kind: 'choice',
      options: { tables: 'tables: what the stream needs', indexes: 'indexes: also the indexes', all: 'all: the whole schema' },
    },
    initial: 'tables',
    flag: '--mirror',
  },
  createTables: { label: 'Create the tables that the subscriber lacks', input: TICK, flag: '--create-tables' },
  setReplicaIdentity: {
    label: 'Give a replica identity to source tables that have none',
    input: TICK,
    flag: '--set-replica-identity',
  },

  autoHeal: { label: 'Heal without being asked', input: TICK, flag: '--auto-heal' },
  healPolicy: {
    label: 'Heal policy',
    input: { kind: 'choice', options: { additive: 'additive: only add', follow: 'follow: also rename, widen and relax' } },
    help: 'How far healing goes without being asked.',
    initial: 'additive',
  },
  maxRetainedBytes: {
    label: 'Retained WAL that is a finding, in GiB',
    input: { kind: 'number', unit: GIB, min: 0.000001, required: true },
    initial: '5',
  },
  releaseAtBytes: {
    label: 'Retained WAL that releases the link, in GiB',
    input: { kind: 'number', unit: GIB, min: 0.000001 },
    help: "Empty for never. It drops the slot to save the source's disk, and the link then needs a resync.",
  },
  verifyEverySeconds: {
    label: 'Hours between verifies',
    input: { kind: 'number', unit: HOUR, min: 0 },
    help: 'Empty for the slow routine verify, and 0 for none.',
  },
  verifyMaxLoad: {
    label: 'Load of a job, in percent',
    input: { kind: 'number', unit: 1 / 100, min: 5, max: 100, required: true },
    help: 'The share of the time that it may keep a server busy.',
    initial: '100',
  },

  copyData: fixed("Copy the source's rows first", TICK, {
    initial: TICKED,
    help: "Without it, you vouch for the subscriber's rows.",
  }),
  seeded: fixed('The subscriber holds an older copy', TICK, {
    help: "Only what differs is sent, and the subscriber's other rows are deleted.",
    flag: '--seeded',
  }),
  merge: fixed('Other links write to the same tables', TICK, { help: 'Their rows are kept.', flag: '--merge' }),
  adopt: fixed('Adopt a subscription that exists', TICK, {
    help: 'It is supervised, and nothing is copied again.',
    flag: '--adopt',
  }),

  engine: fixed(
    'Engine',
    { kind: 'choice', options: { native: "native: PostgreSQL's own", pglogical: 'pglogical' } },
    { initial: 'native', flag: '--engine' },
  ),
  publicationName: fixed('Publication name', TEXT, { help: "By default the link's.", flag: '--publication' }),
  subscriptionName: fixed('Subscription name', TEXT, { help: "By default the link's.", flag: '--subscription' }),
  slotName: fixed('Slot name', TEXT, { help: "By default the subscription's.", flag: '--slot' }),
  otherPublications: fixed('Other publications', LINES, { help: 'Those that an adopted subscription reads besides.' }),
  'pglogical.conflictResolution': fixed(
    "pglogical's conflict resolution",
    optionally(['error', 'apply_remote', 'keep_local', 'last_update_wins', 'first_update_wins']),
    { flag: '--conflict-resolution' },
  ),
  'pglogical.forwardOrigins': fixed('Origins that pglogical forwards', {
    kind: 'choice',
    options: { '': 'not set', all: 'all', none: 'none' },
    isList: true,
  }),
  'pglogical.applyDelaySeconds': fixed("pglogical's apply delay, in seconds", { kind: 'number', min: 0, max: 86_400 }),

  'source.hostFromSubscriber': fixed('Source host, from the subscriber', TEXT),
  'source.portFromSubscriber': fixed('Source port, from the subscriber', PORT),
  'source.sslrootcertFromSubscriber': fixed('File of certificates to trust, on the subscriber', TEXT),
  'source.sslcertFromSubscriber': fixed('Client certificate file, on the subscriber', TEXT),
  'source.sslkeyFromSubscriber': fixed('Private key file, on the subscriber', TEXT),

  'subscriberFromSource.host': { label: 'Subscriber host, from the source', input: TEXT },
  'subscriberFromSource.port': { label: 'Subscriber port, from the source', input: PORT },
  'subscriberFromSource.sslrootcert': { label: 'File of certificates to trust, on the source', input: TEXT },
  'subscriberFromSource.sslcert': { label: 'Client certificate file, on the source', input: TEXT },
  'subscriberFromSource.sslkey': { label: 'Private key file, on the source', input: TEXT },

  'source.host': fixed('Source host', TEXT),
  'source.port': fixed('Source port', PORT),
  'source.database': fixed('Source database', TEXT),
  'source.sslmode': fixed('Source sslmode', optionally(SSL_MODES)),
  'source.logGroup': fixed('Source log group, in CloudWatch', TEXT),
  'subscriber.host': fixed('Subscriber host', TEXT),
  'subscriber.port': fixed('Subscriber port', PORT),
  'subscriber.database': fixed('Subscriber database', TEXT),
  'subscriber.sslmode': fixed('Subscriber sslmode', optionally(SSL_MODES)),
  'subscriber.logGroup': fixed('Subscriber log group, in CloudWatch', TEXT),
};

export const LOGIN_LABELS = {
  host: 'Host',
  port: 'Port',
  database: 'Database',
  sslmode: 'sslmode',
  username: 'User',
  password: 'Password',
  id: 'Credential id',
  sslrootcert: 'Certificates to trust',
  sslcert: 'Client certificate',
  sslkey: 'Its private key',
  authentication: 'Authentication',
  channel_binding: 'Channel binding',
  pgoptions: 'Options',
} satisfies Partial<Record<keyof CredentialInput, string>>;

export const PATHS = Object.keys(FIELDS) as Path[];

const OTHER_SIDE: Record<string, string> = {
  source: 'subscriber',
  subscriber: 'source',
  Source: 'Subscriber',
  Subscriber: 'Source',
};

/** A spec keeps its sides as they were written, but every screen calls the servers what they are now. */
export function fieldOf(path: Path, isTurned: boolean): Field {
  const field = FIELDS[path];
  if (!isTurned || !/^(source|subscriber)/.test(path)) return field;
  const label = field.label.replace(/source|subscriber/gi, (side) => OTHER_SIDE[side] ?? side);
  return { ...field, label, help: field.turnedHelp };
}
