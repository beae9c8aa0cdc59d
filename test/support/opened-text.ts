import { gunzipSync, inflateRawSync } from 'node:zlib';
import { SUMMARY_WORDS } from '../../src/registry/summaries.ts';

/** The documents that have been seen, by their ids. A state's delta can only be opened with its base. */
const documents = new Map();

// An attribute is either plain, or in DynamoDB's JSON.
const fieldsOf = (value) => value?.M ?? value;
const textOf = (value) => value?.S ?? value;
function bytesOf(value) {
  const bytes = value?.B ?? value;
  if (bytes instanceof Uint8Array) return bytes;
  return typeof value?.B === 'string' ? Buffer.from(bytes, 'base64') : undefined;
}

function opened(bytes, dictionary = SUMMARY_WORDS) {
  return (bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : inflateRawSync(bytes, { dictionary })).toString();
}

function keepDocuments(value) {
  if (typeof value !== 'object' || value === null || bytesOf(value)) return;
  const [, id] = /^chunk#(.+)#0$/.exec(textOf(value.sk)) ?? [];
  if (id && value.data) documents.set(id, bytesOf(value.data));
  else Object.values(value).forEach(keepDocuments);
}

/** Items of the registry or calls to AWS as JSON, with the compressed attributes opened, so that a password in one shows. */
export function openedText(input) {
  keepDocuments(input);
  return JSON.stringify(input, function (key, value) {
    // A Buffer has turned itself into JSON before it comes here as `value`.
    const bytes = bytesOf(this[key]);
    if (!bytes) return value;
    return key === 'delta' ? opened(bytes, gunzipSync(documents.get(textOf(fieldsOf(this.base).id)))) : opened(bytes);
  });
}
