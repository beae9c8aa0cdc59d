import type { JSX } from 'preact';
import { partsOf } from '../../../client/wording/advice.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { Badge } from './badge.tsx';
import { Few } from './few.tsx';
import { Sql } from './panel.tsx';

/** Only a critical finding makes the service refuse a link or a cutover. */
export function isPassed({ findings }: { findings: Finding[] }): boolean {
  return findings.every(({ severity }) => severity !== 'critical');
}

export function Findings({ findings }: { findings: Finding[] }): JSX.Element {
  if (findings.length === 0) return <p class="muted">Nothing was found.</p>;
  return (
    <Few of={findings}>
      {(shown) => (
        <ul class="entries">
          {shown.map(({ severity, code, table, column, lsn, message, remedy }) => (
            <li key={`${code} ${message}`}>
              <h3>
                <Badge tone={severity}>{severity}</Badge>
                {code}
                <code>{[table, column, lsn].filter(Boolean).join(' · ')}</code>
              </h3>
              <p>{message}</p>
              <Remedy text={remedy} />
            </li>
          ))}
        </ul>
      )}
    </Few>
  );
}

/** What is to be pasted stands in a box of its own, so that it can be selected without the sentence around it. */
function Remedy({ text }: { text: string }): JSX.Element {
  const parts = partsOf(text);
  const lead = parts[0]?.kind === 'prose' ? parts.shift()?.text : '';
  return (
    <>
      <p>
        <strong>Remedy:</strong> {lead}
      </p>
      {parts.map((part) =>
        part.kind === 'prose' ? <p key={part.text}>{part.text.trim()}</p> : <Sql key={part.text} text={part.text} />,
      )}
    </>
  );
}
