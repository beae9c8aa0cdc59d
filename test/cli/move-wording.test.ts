import { describe, expect, it } from 'vitest';
import { forMove } from '../../src/cli/move/findings.ts';
import { critical } from '../../src/core/model/finding.ts';
import { approve, editLinksFile, withFlag } from '../../src/core/model/remedy.ts';

const remedyOf = (remedy, code = 'unsupported', subject = {}) => forMove(critical(code, 'It is so.', remedy, subject)).remedy;

describe('a remedy that move prints', () => {
  it.each([
    [approve({ spec: { name: 'm' } }, 'create-table'), 'Remove the cause, and run the same command again.'],
    ['Create it there. Or take it out of the link: replorch update m --help', 'Create it there.'],
    ['Remove what the server names. Then try again: replorch heal m', 'Remove what the server names.'],
    ['Run there: GRANT r TO s; Then try again: replorch heal m', 'Run there: GRANT r TO s;'],
    ['It fails. `replorch health m --values` shows why. Remove the cause.', 'It fails. Remove the cause.'],
    [editLinksFile('Change the filter'), 'Change the filter.'],
    [withFlag('Choose another slotName', '--slot m_2'), 'Choose another slotName.'],
  ])('needs no service: %s', (given, shown) => {
    expect(remedyOf(given)).toBe(shown);
  });

  it.each([
    'Run on the source: ALTER TABLE "a: replorch heal" SET LOGGED;',
    'Leave it behind: --exclude public.t',
    'Leave out `--stay`.',
  ])('is kept if it can be followed: %s', (remedy) => {
    expect(remedyOf(remedy)).toBe(remedy);
  });

  it('says how to accept this obstacle alone, and still ends in its SQL', () => {
    expect(remedyOf('Run there: DROP VIEW v;', 'schema-differs', { table: 'public.t', object: 'view:public.a b' })).toBe(
      "To accept it, add `--ignore 'schema-differs:view:public.a b'`. Otherwise: Run there: DROP VIEW v;",
    );
  });
});
