import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ApiError } from '../../../client/api-error.ts';
import { printable, printableLine } from '../../../client/wording/printable.ts';
import { asError } from '../use-polled.ts';
import { Advice } from './advice.tsx';
import type { Tone } from './badge.tsx';
import { Findings } from './findings.tsx';

/** Good news goes by itself, since the page soon shows something newer. */
const GOOD_NEWS_MS = 10_000;

export interface Outcome {
  tone: Tone;
  text: string;
  details?: ComponentChildren;
}

/** A sentence that says what went well, a fuller outcome, or a further change to ask about. */
export type Result = string | Outcome | Change;

/** Something that the person asks the service to do. */
export interface Change {
  /** `answers` holds the named fields of the question's details. */
  run(answers: FormData): Promise<Result>;
  /** Asked first. It holds what was on the page at the click, and does not change while it is being read. */
  question?: { title: string; verb: string; risky?: boolean; details: ComponentChildren };
}

export type RequestChange = (change: Change) => void;

const WORKING: Outcome = { tone: 'info', text: 'Working on it.' };

/** Asks, runs one change at a time, and says how it went. `view` goes on the page once. */
export function useChanges(onDone: () => void, isServiceSilent: boolean): { request: RequestChange; view: JSX.Element } {
  const [asking, setAsking] = useState<Change>();
  const [outcome, setOutcome] = useState<Outcome>();
  const busy = outcome === WORKING;

  useEffect(() => {
    const timer = outcome?.tone === 'good' ? setTimeout(() => setOutcome(undefined), GOOD_NEWS_MS) : undefined;
    return () => clearTimeout(timer);
  }, [outcome]);

  useEffect(() => {
    if (isServiceSilent) setOutcome((last) => (last?.tone === 'good' ? undefined : last));
  }, [isServiceSilent]);

  useEffect(() => {
    const leave = (): void => {
      setAsking(undefined);
      setOutcome((last) => (last === WORKING ? last : undefined));
    };
    addEventListener('hashchange', leave);
    return () => removeEventListener('hashchange', leave);
  }, []);

  const run = async (change: Change, answers: FormData): Promise<void> => {
    setOutcome(WORKING);
    const result = await change.run(answers).catch(failureOf);
    if (typeof result === 'object' && 'run' in result) return start(result);
    setOutcome(typeof result === 'string' ? { tone: 'good', text: result } : result);
    onDone();
  };
  const start = (change: Change): void => {
    setOutcome(undefined);
    if (change.question) setAsking(change);
    else void run(change, new FormData());
  };
  const answer = (answers: FormData | undefined): void => {
    setAsking(undefined);
    if (answers && asking) void run(asking, answers);
  };

  const view = (
    <>
      {asking?.question && <Question key={asking.question.title} {...asking.question} onAnswer={answer} />}
      <Toast outcome={outcome} onDismiss={busy ? undefined : () => setOutcome(undefined)} />
    </>
  );
  return { request: (change) => void (busy || start(change)), view };
}

function Toast({ outcome, onDismiss }: { outcome: Outcome | undefined; onDismiss: (() => void) | undefined }): JSX.Element {
  const toast = useRef<HTMLDivElement>(null);
  // The page makes room for it, so that it never covers the control that has the focus.
  useLayoutEffect(() => {
    document.documentElement.style.setProperty('--toast', `${toast.current?.offsetHeight ?? 0}px`);
    if (outcome)
      document.querySelector('main :is(a, button, input, select, textarea):focus')?.scrollIntoView({ block: 'nearest' });
  }, [outcome]);
  return (
    <div ref={toast} class="toast" role="status">
      {outcome && (
        <div class={`notice ${outcome.tone}`}>
          <div class="stack">
            <Advice text={printableLine(outcome.text)} />
            {outcome.details}
          </div>
          {onDismiss && (
            <button type="button" onClick={onDismiss}>
              Dismiss
            </button>
          )}
        </div>
      )}
    </div>
  );
}

/** Why a question is asked again. */
export function Problem({ error }: { error: unknown }): JSX.Element {
  return (
    <div class="notice critical" role="alert">
      <div class="stack">
        <Advice text={printableLine(asError(error).message)} />
      </div>
    </div>
  );
}

function failureOf(error: unknown): Outcome {
  // A refusal's message already holds its first finding.
  const findings = error instanceof ApiError && error.findings.length > 1 && <Findings findings={printable(error.findings)} />;
  return { tone: 'critical', text: asError(error).message, details: findings };
}

type QuestionProps = NonNullable<Change['question']> & { onAnswer(answers: FormData | undefined): void };

/** A modal dialog keeps the focus inside, and closes on Escape. The focus starts on the title, so that a long one is read from its top. */
function Question({ title, verb, risky, details, onAnswer }: QuestionProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const answers = useRef<FormData>();
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    answers.current = new FormData(event.currentTarget);
    dialog.current?.close();
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={() => onAnswer(answers.current)}>
      <form class="stack" onSubmit={submit}>
        <h2 id={id} tabIndex={-1} autofocus>
          {title}
        </h2>
        {details}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={risky ? 'danger' : 'primary'}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
