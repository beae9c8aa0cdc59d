import type { ComponentChildren, JSX } from 'preact';
import type { Answer } from '../../../client/shapes.ts';
import { formatLocation, sideWithWrites } from '../../../client/wording/condition.ts';
import { printableLine } from '../../../client/wording/printable.ts';
import type { Side } from '../../../core/model/snapshot.ts';
import { Choice, Lines, Text, Tick } from '../parts/fields.tsx';
import { Panel } from '../parts/panel.tsx';
import type { Session } from '../session.ts';
import { CredentialField } from './credential-field.tsx';
import { applies, type Form, problemOfTables } from './draft.ts';
import { FIELDS, fieldOf, PATHS, type Path, TICKED } from './fields.ts';
import { Selections } from './selections.tsx';

const WRITTEN_CREDENTIALS: Record<Side, Path[]> = {
  source: ['sourceCredentialId', 'sourceAdminCredentialId'],
  subscriber: ['subscriberCredentialId'],
};

const pathsLike = (pattern: RegExp): Path[] => PATHS.filter((path) => pattern.test(path));

/** What few links need. */
const FOLDED: [title: string, paths: Path[]][] = [
  ['Engine and names', pathsLike(/^(engine|pglogical\.|otherPublications)|Name$/)],
  ['How the servers reach each other, if not as the service does', pathsLike(/FromS(ource|ubscriber)/)],
  ['What the credentials leave out', pathsLike(/^(source|subscriber)\.(?!.*FromSubscriber)/)],
];

interface SpecFieldsProps extends Pick<Session, 'client' | 'request'> {
  form: Form;
  /** Undefined for a new link. */
  link?: Answer<'link'>;
  onLoginStored?(): void;
}

/** A new link's form and a link's settings. The settings show what is fixed as text. */
export function SpecFields({ form, link, ...logins }: SpecFieldsProps): JSX.Element {
  const { draft, edit } = form;
  const isTurned = link?.direction === 'reversed';

  const field = (path: Path): JSX.Element => {
    const { label, help, input } = fieldOf(path, isTurned);
    const bound = { key: path, label, help, value: draft[path], set: (text: string) => edit({ [path]: text }) };
    switch (input.kind) {
      case 'credential': {
        const role = label.toLowerCase().replace(' credential', '').replace(' ', '-');
        return (
          <CredentialField {...logins} {...bound} required={input.required} path={`${draft.name.trim() || 'link'}-${role}`} />
        );
      }
      case 'text':
        return <Text {...bound} required={input.required} pattern={input.pattern} />;
      case 'number':
        return <Text {...bound} type="number" step="any" min={input.min} max={input.max} required={input.required} />;
      case 'lines':
        return <Lines {...bound} problemOf={path === 'tables' ? problemOfTables : undefined} />;
      case 'choice':
        return <Choice<string> {...bound} options={input.options} />;
      case 'tick':
        return <Tick {...bound} value={draft[path] === TICKED} set={(isTicked) => bound.set(isTicked ? TICKED : '')} />;
    }
  };
  const editable = (paths: Path[]): Path[] => paths.filter((path) => applies(path, draft) && !(link && FIELDS[path].isFixed));
  const grid = (paths: Path[]): JSX.Element => <div class="fields">{editable(paths).map(field)}</div>;
  const server = (side: Side, title: string): JSX.Element => {
    const written = (side === 'source') === isTurned ? 'subscriber' : 'source';
    const note =
      link && `${formatLocation(link.locations[side])}${sideWithWrites(link) === side ? ', which takes the writes' : ''}`;
    return (
      <Panel title={title} tools={note && <strong class="address">{printableLine(note)}</strong>}>
        {WRITTEN_CREDENTIALS[written].map(field)}
      </Panel>
    );
  };
  const fixed = PATHS.filter((path) => FIELDS[path].isFixed && path !== 'name' && draft[path] !== '');

  return (
    <>
      {!link && <div class="panel">{field('name')}</div>}
      {server('source', 'Source')}
      {server('subscriber', 'Subscriber')}
      <Panel title="What is replicated">
        {grid(['tables', 'schemas', 'exclude', 'excludeColumns', 'mirror'])}
        {field('createTables')}
        {field('setReplicaIdentity')}
        <Folded title="Column lists and row filters">
          <Selections {...form} />
        </Folded>
      </Panel>
      {!link && (
        <Panel title="Rows that are there already">{(['copyData', 'seeded', 'merge', 'adopt'] as const).map(field)}</Panel>
      )}
      <Panel title="Policy">
        {field('autoHeal')}
        {grid(['healPolicy', 'verifyEverySeconds', 'maxRetainedBytes', 'releaseAtBytes', 'verifyMaxLoad'])}
      </Panel>
      <Panel title="Seldom needed">
        {FOLDED.filter(([, paths]) => editable(paths).length > 0).map(([title, paths]) => (
          <Folded key={title} title={title}>
            {grid(paths)}
          </Folded>
        ))}
        {link && (
          <Folded title="Fixed when the link was made">
            <dl class="fixed">
              {fixed.map((path) => (
                <div key={path}>
                  <dt>{fieldOf(path, isTurned).label}</dt>
                  <dd>{printableLine(draft[path].replaceAll('\n', ', '))}</dd>
                </div>
              ))}
            </dl>
          </Folded>
        )}
      </Panel>
    </>
  );
}

/** It opens for a field that is invalid, which a browser could not point at otherwise. */
function Folded({ title, children }: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <details onInvalidCapture={({ currentTarget }) => currentTarget.setAttribute('open', '')}>
      <summary>{title}</summary>
      <div class="stack">{children}</div>
    </details>
  );
}
