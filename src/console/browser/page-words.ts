import { FIELDS, LOGIN_LABELS, PATHS } from './spec/fields.ts';

const LABELS = new Map([...PATHS.map((path) => [path, FIELDS[path].label] as const), ...Object.entries(LOGIN_LABELS)]);

const anyOf = (names: string[]): string => `(?:${names.join('|').replaceAll('.', '\\.')})`;

/** A name such as `copyData` can only be a field's, unless it is part of a longer one or stands in quotes. */
const UNMISTAKABLE = String.raw`(?<![\w."'-])${anyOf(PATHS.filter((path) => /[A-Z.]/.test(path)))}(?![\w"'])`;
/** One such as `tables` is also plain English, so it counts only where a complaint begins with it. */
const LEADING = String.raw`(?<=^|; )${anyOf([...LABELS.keys()])}(?=(?:\.\w+)*: )`;
const FIELD_NAME = new RegExp(`${UNMISTAKABLE}|${LEADING}`, 'g');

/** The service names a spec's fields as the API does. This puts the form's labels in their place. */
export function inPageWords(text: string): string {
  return text.replace(FIELD_NAME, (name) => `“${LABELS.get(name)}”`);
}
