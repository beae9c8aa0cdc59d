import { type ComponentChildren, createContext, type JSX } from 'preact';
import { useContext, useId, useState } from 'preact/hooks';
import { ApiError } from '../../../client/api-error.ts';
import { printableLine } from '../../../client/wording/printable.ts';
import type { Polled } from '../use-polled.ts';

interface PanelProps {
  title: string;
  /** Shown beside the title. */
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, tools, children }: PanelProps): JSX.Element {
  const id = useId();
  return (
    <section class="panel" aria-labelledby={id} data-panel={title} tabIndex={-1}>
      <header>
        <h2 id={id}>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

const StaleContext = createContext(false);

/** Whether what is being shown is from before a failure, and so must not be worded as the present. */
export function useIsStale(): boolean {
  return useContext(StaleContext);
}

export interface LoadedProps<Data> {
  from: Polled<Data>;
  /** Only this one says that the service cannot be reached, which every call would find. */
  isHeartbeat?: boolean;
  children(data: Data): ComponentChildren;
}

/** Shows that something is loading, or why it could not be. After a failure, the last answer is marked as old. */
export function Loaded<Data>({ from, isHeartbeat, children }: LoadedProps<Data>): JSX.Element {
  const { data, error, retry } = from;
  const isWithinStale = useIsStale();
  const isToldAbove = isWithinStale || (!isHeartbeat && error instanceof ApiError && error.code === 'unreachable');
  const notice = isToldAbove ? undefined : error;
  return (
    <StaleContext.Provider value={isWithinStale || error !== undefined}>
      {notice && (
        <div class="notice critical" role="alert">
          <p>
            {printableLine(notice.message)} {data && 'What follows is from the last answer.'}
          </p>
          <button type="button" onClick={retry}>
            Try again
          </button>
        </div>
      )}
      {data && <div class={error ? 'loaded stale' : 'loaded'}>{children(data)}</div>}
      {!data && !notice && (
        <div class="skeleton" role="status">
          <span class="unseen">Loading</span>
        </div>
      )}
    </StaleContext.Provider>
  );
}

interface FoldProps {
  title: string;
  /** Called only while it is open, so that what is folded costs nothing. */
  children(): ComponentChildren;
}

export function Fold({ title, children }: FoldProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && <div class="stack">{children()}</div>}
    </details>
  );
}

export function Sql({ text }: { text: string }): JSX.Element {
  return <pre class="sql">{text}</pre>;
}
