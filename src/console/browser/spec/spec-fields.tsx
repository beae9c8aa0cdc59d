import type { JSX } from 'preact';
import { Choice, Lines, Text, Tick } from '../parts/fields.tsx';
import { Panel } from '../parts/panel.tsx';
import type { Subject } from '../session.ts';
import { CredentialField } from './credential-field.tsx';
import { type Bind, type Draft, problemOfTables } from './draft.ts';

const MIRRORS: Record<Draft['mirror'], string> = {
  tables: 'tables: what the stream needs',
  indexes: 'indexes: also the indexes',
  all: 'all: the whole schema',
};

const POLICIES: Record<Draft['healPolicy'], string> = {
  additive: 'additive: only add',
  follow: 'follow: also rename, widen and relax',
};

/** What a new link and a link's settings have in common. */
export function SpecFields({ client, request, name, bind }: Subject & { bind: Bind<Draft> }): JSX.Element {
  const credential = (role: string) => ({ client, request, path: `${name || 'link'}-${role}` });
  return (
    <>
      <Panel title="Credentials">
        <CredentialField
          {...credential('source')}
          {...bind('sourceCredentialId')}
          label="Source credential"
          help="The role that replicates. Give the id of a stored credential, or store a login now."
          required
        />
        <CredentialField
          {...credential('source-admin')}
          {...bind('sourceAdminCredentialId')}
          label="Source admin credential"
          help="The role that owns the publication, if that is another one."
        />
        <CredentialField
          {...credential('subscriber')}
          {...bind('subscriberCredentialId')}
          label="Subscriber credential"
          help="The role that owns the subscription."
          required
        />
      </Panel>
      <Panel title="What is replicated">
        <div class="fields">
          <Lines {...bind('tables')} label="Tables" help="One on each line, such as public.orders." problemOf={problemOfTables} />
          <Lines {...bind('schemas')} label="Schemas" help="Every table in these, now and later." />
          <Lines {...bind('exclude')} label="Tables to leave out" help="Patterns, such as public.audit_*." />
          <Lines {...bind('excludeColumns')} label="Columns to keep on the source" help="Patterns, such as *.*.email." />
          <Choice {...bind('mirror')} label="Mirror" options={MIRRORS} />
        </div>
        <Tick {...bind('createTables')} label="Create the tables that the subscriber lacks" />
        <Tick {...bind('setReplicaIdentity')} label="Give a replica identity to source tables that have none" />
      </Panel>
      <Panel title="Policy">
        <Tick {...bind('autoHeal')} label="Heal without being asked, as far as the heal policy allows" />
        <div class="fields">
          <Choice {...bind('healPolicy')} label="Heal policy" options={POLICIES} />
          <Text
            {...bind('maxRetainedBytes')}
            label="Retained WAL that is a finding, in GiB"
            type="number"
            min={0}
            step="any"
            required
          />
          <Text
            {...bind('verifyEverySeconds')}
            label="Hours between verifies"
            help="Empty for the slow routine verify, and 0 for none."
            type="number"
            min={0}
            step="any"
          />
          <Text
            {...bind('verifyMaxLoad')}
            label="Load of a job, in percent"
            help="The share of the time that it may keep a server busy."
            type="number"
            min={5}
            max={100}
            step="any"
            required
          />
        </div>
      </Panel>
    </>
  );
}
