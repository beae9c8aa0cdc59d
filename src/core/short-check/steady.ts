// What must be as it was at the last check for the next one to be short. Each function names what may move, and keeps the rest.
// So a field that is added to the state or the snapshot costs a full check when it changes, and is never overlooked.

import { linkSlots, type Observation } from '../model/context.ts';
import type { Answers, SourceState, SubscriberState } from '../model/snapshot.ts';
import type { LinkState, StreamState } from '../model/state.ts';
import type { Structure } from '../model/structure.ts';
import { schemaStateSchema } from '../model/table-state.ts';

const SCHEMA_FIELDS = schemaStateSchema.keyof().options;

function without<Whole extends object>(whole: Whole | undefined, fields: readonly (keyof Whole)[]): object | undefined {
  return whole && { ...whole, ...Object.fromEntries(fields.map((field) => [field, undefined])) };
}

const MOVING_IN_STREAM: (keyof StreamState)[] = [
  'errors',
  'lastSeen',
  'progress',
  'ownChange',
  'worker',
  'sender',
  'stop',
  'troubleSince',
  'resumes',
  'applyFailures',
  'failedOn',
  'blockedSince',
  'copyWorker',
  'copyIdleSince',
];

export function steadyWorkingState(state: LinkState): object {
  return {
    ...without(state, [...SCHEMA_FIELDS, 'samples', 'lastSuspicion', 'jobs', 'intents', 'announced', 'verifiedAt']),
    stream: without(state.stream, MOVING_IN_STREAM),
    writeWatch: without(state.writeWatch, ['readAt', 'sightings', 'workerPid', 'retriedUntil']),
  };
}

/** What the link knows of types, labels and exclusions. The tables and the mirror's entries are compared one by one. */
export function steadySchemaState(state: LinkState): Partial<LinkState> {
  const fields = SCHEMA_FIELDS.filter((field) => field !== 'tables' && field !== 'mirror');
  return Object.fromEntries(fields.map((field) => [field, state[field]]));
}

export function steadyState(state: LinkState): object {
  return { ...steadyWorkingState(state), ...steadySchemaState(state), hasMirror: state.mirror !== undefined };
}

const steadyStructure = (structure: Structure | undefined): object | undefined => without(structure, ['tables']);

function steadySource(observation: Observation, source: SourceState): object {
  const ofCopies = linkSlots(observation).filter(({ name }) => name !== observation.spec.slotName);
  const readers = source.slots.filter((slot) => slot.database === source.database && !slot.managed && !ofCopies.includes(slot));
  return {
    ...without(source, ['insertLsn', 'flushLsn', 'freeSlots', 'freeSenders', 'published']),
    slots: readers.map((slot) =>
      without(slot, ['activePid', 'inactiveSince', 'confirmedLsn', 'retainedBytes', 'safeBytes', 'decoded']),
    ),
    structure: steadyStructure(source.structure),
  };
}

function steadySubscriber(subscriber: SubscriberState): object {
  return {
    ...without(subscriber, ['freeWorkers', 'freeOrigins', 'catalogVersion']),
    subscription: without(subscriber.subscription, [
      'enabled',
      'errors',
      'xmin',
      'originLsn',
      'workerPid',
      'connecting',
      'workedThrough',
      'blocked',
      'tables',
      'copyWorkerPid',
      'catchingUp',
    ]),
    structure: steadyStructure(subscriber.structure),
  };
}

export function steadySnapshot(observation: Observation): object {
  const { snapshot } = observation;
  const { source, subscriber } = snapshot;
  return {
    ...without(snapshot, ['writes']),
    source: source && steadySource(observation, source),
    subscriber: subscriber && steadySubscriber(subscriber),
  };
}

/** Some answers concern only tables that are joining, which every check judges. Other links' tables are asked for only now and then, and most links have none. */
export function steadyAnswers(answers: Answers): object {
  const rest = without(answers, ['stalled', 'definitions', 'builds', 'admin', 'nonEmpty', 'uncopyable']);
  return { ...rest, hasDefinitions: answers.definitions !== undefined, fedBySiblings: answers.fedBySiblings ?? [] };
}
