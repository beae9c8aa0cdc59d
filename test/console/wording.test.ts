import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shellWords } from '../../src/client/wording/shell-words.ts';
import { inPageWords } from '../../src/console/browser/page-words.ts';
import { shellWord } from '../../src/core/model/remedy.ts';

test("a command's words are read back as they were quoted", () => {
  const unit = fc.constantFrom(...`ab -'"\\$\n\t\u202e\u0085é😀`);
  const quotedAndRead = (words) => {
    expect(shellWords(words.map(shellWord).join(' '))).toEqual(words);
  };
  fc.assert(fc.property(fc.array(fc.string({ unit }), { minLength: 1 }), quotedAndRead), { seed: 1 });
});

test.for([
  [
    'maxRetainedBytes: Too small; tables.0: must be schema.table',
    '“Retained WAL that is a finding, in GiB”: Too small; “Tables”.0: must be schema.table',
  ],
  ['Turn off copyData if they are right', "Turn off “Copy the source's rows first” if they are right"],
  ['The tables public.copyData and public."autoHeal" differ.', 'The tables public.copyData and public."autoHeal" differ.'],
])('the page says %j in its own words', ([text, words]) => {
  expect(inPageWords(text)).toBe(words);
});
