import type { ComponentChildren, JSX } from 'preact';
import type { Finding } from '../../../core/model/finding.ts';
import { Advice } from './advice.tsx';
import { Badge } from './badge.tsx';
import { eachKindFirst, List, Tally } from './list.tsx';

/** Only a critical finding makes the service refuse a link or a cutover. */
export function isPassed({ findings }: { findings: Finding[] }): boolean {
  return findings.every(({ severity }) => severity !== 'critical');
}

interface FindingsProps {
  findings: Finding[];
  shownAtFirst?: number;
  /** What can be done about all that a search has found, or about one. */
  controlsOf?(findings: Finding[], isWhole: boolean): ComponentChildren;
}

export function Findings({ findings, shownAtFirst, controlsOf }: FindingsProps): JSX.Element {
  if (findings.length === 0) return <p class="muted">Nothing was found.</p>;
  const kindOf = ({ severity, code }: Finding): string => `${severity} ${code}`;
  return (
    <>
      <Tally kinds={findings.map(({ code }) => code)} />
      <List
        of={eachKindFirst(findings, kindOf)}
        noun="findings"
        wordsOf={(finding) => `${kindOf(finding)} ${finding.table} ${finding.message}`}
        shownAtFirst={shownAtFirst}
        tools={controlsOf && ((found) => controlsOf(found, true))}
      >
        {(shown) => (
          <ul class="entries">
            {shown.map((finding) => {
              const { severity, code, table, column, lsn, message, remedy } = finding;
              return (
                <li key={`${code} ${message}`}>
                  <h3>
                    <Badge tone={severity}>{severity}</Badge>
                    {code}
                    <code>{[table, column, lsn].filter(Boolean).join(' · ')}</code>
                  </h3>
                  <Advice text={message} />
                  <Advice text={remedy} lead="Remedy:" />
                  {controlsOf?.([finding], false)}
                </li>
              );
            })}
          </ul>
        )}
      </List>
    </>
  );
}
