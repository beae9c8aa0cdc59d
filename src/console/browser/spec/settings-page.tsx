import type { JSX } from 'preact';
import type { Answer, LinkChanges } from '../../../client/shapes.ts';
import { readWidenings, selectionsOf } from '../../../client/widening.ts';
import { printable } from '../../../client/wording/printable.ts';
import { describeWidening } from '../../../client/wording/widening.ts';
import { goTo, linkAddress } from '../address.ts';
import { refreshConnection, release } from '../link/changes.tsx';
import { LoadedLink } from '../link/loaded-link.tsx';
import { subjectOf } from '../link/subject.tsx';
import { ControlButton } from '../parts/advice.tsx';
import type { Result } from '../parts/change.tsx';
import { List } from '../parts/list.tsx';
import { Panel } from '../parts/panel.tsx';
import type { Session, Subject } from '../session.ts';
import { usePolled } from '../use-polled.ts';
import { Deletion } from './deletion.tsx';
import { changesOf, useForm } from './draft.ts';
import { SpecFields } from './spec-fields.tsx';

const POLL_MS = 4000;

type Link = Answer<'link'>;

export function SettingsPage({ name, ...session }: Session & { name: string }): JSX.Element {
  const { client, epoch } = session;
  const link = usePolled(() => client.get(name), POLL_MS, [client, epoch]);
  return (
    <LoadedLink name={name} from={link}>
      {(safe) => {
        const subject = subjectOf(session, name, safe);
        return (
          <div class="stack spec">
            <h1>Settings of {name}</h1>
            {safe.status === 'cut-over' ? (
              <p>
                It is cut over and carries no rows, so there is nothing to set. <a href={linkAddress(name)}>Back to {name}</a>
              </p>
            ) : (
              <>
                <Settings subject={subject} session={session} link={link.raw ?? safe} />
                <Maintenance {...subject} />
              </>
            )}
            <Deletion {...subject} />
          </div>
        );
      }}
    </LoadedLink>
  );
}

/** `link` must be as it came, because its names go back to the service. */
function Settings({ subject, session, link }: { subject: Subject; session: Session; link: Link }): JSX.Element {
  const { client, name, request } = subject;
  const form = useForm(link);
  const isEdited = Object.keys(changesOf(form.edits, link)).length > 0;

  const save = async (): Promise<Result> => {
    const current = await client.get(name);
    const changes = changesOf(form.edits, current);
    if (Object.keys(changes).length === 0) return 'There is no change to save.';
    const run = async (): Promise<string> => {
      await client.update(name, changes);
      form.discard();
      goTo(linkAddress(name));
      return `Saved the settings of ${name}.`;
    };
    const more = (await readWidenings(client, name, changes)).map(describeWidening);
    const unlisted = unlistedBy(changes, current);
    if (more.length + unlisted.length === 0) return run();
    const details = (
      <>
        <Consequences title="This publishes more than before:" lines={more} />
        <Consequences
          title="These are no longer listed. What leaves the link keeps its rows on the subscriber:"
          lines={unlisted}
        />
      </>
    );
    const title = more.length > 0 ? `Change ${name}, and publish this?` : `Change ${name}?`;
    return { run, question: { title, verb: 'Change', risky: true, details } };
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    request({ run: save });
  };
  return (
    <form class="stack" onSubmit={submit}>
      {link.direction === 'reversed' && (
        <p class="muted">A cutover has turned this link round. Source and subscriber mean the servers as they are now.</p>
      )}
      <SpecFields client={client} request={session.request} form={form} link={link} />
      <div class={isEdited ? 'buttons unsaved' : 'buttons'}>
        <button type="submit" class="primary">
          Save
        </button>
        {isEdited && <ControlButton label="Discard" press={form.discard} />}
        {isEdited ? <span>Not saved yet</span> : <a href={linkAddress(name)}>Back to {name}</a>}
      </div>
    </form>
  );
}

function Maintenance(subject: Subject): JSX.Element {
  const { client, name, request } = subject;
  const offerAgain = (): Promise<string> => client.undecline(name).then(() => 'The plan offers again all that was declined.');
  return (
    <Panel title="Maintenance">
      <div class="buttons">
        <ControlButton label="Refresh the connection" press={() => request(refreshConnection(subject))} />
        <ControlButton label="Offer again what was declined" press={() => request({ run: offerAgain })} />
        <ControlButton label="Release the slot" press={() => request(release(subject))} />
      </div>
    </Panel>
  );
}

/** A list replaces the link's, so this also names what someone else has added since the form was opened. */
function unlistedBy({ tables, schemas }: LinkChanges, link: Link): string[] {
  const kept = selectionsOf({ tables: tables ?? [] });
  const goneTables = tables === undefined ? [] : [...selectionsOf(link).keys()].filter((table) => !kept.has(table));
  const goneSchemas = schemas === undefined ? [] : (link.schemas ?? []).filter((schema) => !schemas?.includes(schema));
  return [...goneSchemas.map((schema) => `schema ${schema}`), ...goneTables];
}

function Consequences({ title, lines }: { title: string; lines: string[] }): JSX.Element | null {
  if (lines.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <List of={printable(lines)} noun="lines" wordsOf={String} shownAtFirst={20}>
        {(shown) => (
          <ul class="hazard critical">
            {shown.map((line) => (
              <li key={line}>{line}</li>
            ))}
          </ul>
        )}
      </List>
    </>
  );
}
