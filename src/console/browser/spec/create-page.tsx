import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Answer, LinkInput } from '../../../client/shapes.ts';
import { formatLocation } from '../../../client/wording/condition.ts';
import { printable } from '../../../client/wording/printable.ts';
import { counted } from '../../../client/wording/quantities.ts';
import { goTo, linkAddress } from '../address.ts';
import { showPanel } from '../focus.ts';
import { Actions } from '../parts/action.tsx';
import { type ControlFor, Controls } from '../parts/advice.tsx';
import { Badge } from '../parts/badge.tsx';
import type { Result } from '../parts/change.tsx';
import { Findings, isPassed } from '../parts/findings.tsx';
import { Panel } from '../parts/panel.tsx';
import { Servers } from '../parts/servers.tsx';
import type { Session } from '../session.ts';
import { editOf, specOf, useForm } from './draft.ts';
import { SpecFields } from './spec-fields.tsx';

export function CreatePage({ client, request }: Session): JSX.Element {
  const form = useForm();
  const [tried, setTried] = useState<{ spec: LinkInput; answer: Answer<'dryRun'> }>();
  const spec = specOf(form.draft);

  const preflight = (wanted: LinkInput): void => {
    const run = async (): Promise<Result> => {
      setTried(undefined);
      const answer = printable(await client.dryRun(wanted));
      setTried({ spec: wanted, answer });
      return isPassed(answer) ? 'Preflight passes. Nothing was made yet.' : { tone: 'warning', text: 'Preflight fails.' };
    };
    request({ run });
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    preflight(spec);
  };
  const create = ({ preflightId, locations }: Answer<'dryRun'>): void => {
    const run = async (): Promise<string> => {
      setTried(undefined);
      await client.create(spec, { preflightId });
      form.discard();
      goTo(linkAddress(spec.name));
      return `Created ${spec.name}.`;
    };
    const details = (
      <p>
        In the link's tables, every row that the source lacks is deleted from{' '}
        <strong>{formatLocation(locations.subscriber)}</strong>.
      </p>
    );
    request({ run, question: spec.seeded ? { title: `Create ${spec.name}?`, verb: 'Create', risky: true, details } : undefined });
  };
  const controlFor: ControlFor = (words) => {
    const edit = editOf(words);
    if (!edit) return ['apply', 'update', 'credentials'].includes(words[1] ?? '') ? null : undefined;
    const edits = edit.applyTo(form.draft);
    const press = (): void => {
      form.edit(edits);
      preflight(specOf({ ...form.draft, ...edits }));
    };
    return { label: edit.label, press };
  };

  const isCurrent = JSON.stringify(tried?.spec) === JSON.stringify(spec);
  return (
    <form class="stack spec" onSubmit={submit}>
      <h1>New link</h1>
      <SpecFields {...{ client, request, form }} onLoginStored={() => setTried(undefined)} />
      <button type="submit" class={isCurrent ? undefined : 'primary'}>
        Run preflight
      </button>
      <Controls.Provider value={controlFor}>
        {tried && <Preflight {...tried.answer} onCreate={isCurrent ? () => create(tried.answer) : undefined} />}
      </Controls.Provider>
    </form>
  );
}

/** Without `onCreate`, it is of a form that has been edited since. */
function Preflight({
  findings,
  actions,
  locations,
  onCreate,
}: Answer<'dryRun'> & { onCreate: (() => void) | undefined }): JSX.Element {
  useEffect(() => showPanel('Preflight'), []);
  const passes = isPassed({ findings });
  const verdict = <Badge tone={passes ? 'good' : 'critical'}>{passes ? 'passes' : 'fails'}</Badge>;
  return (
    <Panel title="Preflight" tools={onCreate ? verdict : <Badge tone="neutral">out of date</Badge>}>
      <Servers link={{ locations, status: 'provisioning' }} />
      <Findings findings={findings} />
      {passes && (
        <>
          <h3>{`Creating it starts with ${counted(actions.length, 'action')}`}</h3>
          <Actions actions={actions} />
        </>
      )}
      {!onCreate && <p class="muted">The form has changed since. Run preflight again.</p>}
      {passes && onCreate && (
        <button type="button" class="primary" onClick={onCreate}>
          Create the link
        </button>
      )}
    </Panel>
  );
}
