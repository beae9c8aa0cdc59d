import { createContext, type JSX } from 'preact';
import { useContext } from 'preact/hooks';
import { partsOf, withoutLead } from '../../../client/wording/advice.ts';
import { printableLine } from '../../../client/wording/printable.ts';
import { shellWords } from '../../../client/wording/shell-words.ts';
import { inPageWords } from '../page-words.ts';
import { Sql } from './panel.tsx';

/** Does on the page what a command would do. */
export interface Control {
  label: string;
  press(): void;
}

/** Null for a command that the page makes needless, and undefined for one that it cannot stand in for. */
export type ControlFor = (words: string[]) => Control | null | undefined;

export const Controls = createContext<ControlFor>(() => undefined);

export function ControlButton({ label, press, small }: Control & { small?: boolean }): JSX.Element {
  return (
    <button type="button" class={small ? 'small' : undefined} onClick={press}>
      {printableLine(label)}
    </button>
  );
}

/** A message or a remedy. A command in it becomes a button where it can, and what is left to paste stands in a box of its own. */
export function Advice({ text, lead }: { text: string; lead?: string }): JSX.Element {
  const controlFor = useContext(Controls);
  const parts = partsOf(text);
  const last = parts.at(-1);
  const command = last?.kind === 'shell' ? shellWords(last.text) : [];
  const control = command.length > 0 ? controlFor(command) : undefined;
  // A flag and the links file are other ways to fill in the form, and each has a sentence of its own.
  const isByForm = control !== undefined && (command[0]?.startsWith('--') || command[1] === 'apply');
  const shown = control === undefined ? parts : parts.slice(0, -1);
  return (
    <>
      {lead && shown[0]?.kind !== 'prose' && <strong>{lead}</strong>}
      {shown.map((part, place) => {
        if (part.kind !== 'prose') return <Sql key={place} text={part.text} />;
        const isLast = place === shown.length - 1;
        const words = inPageWords(isLast && isByForm ? withoutLead(part.text) : part.text).trim();
        return (
          <p key={place}>
            {lead && place === 0 && <strong>{lead} </strong>}
            <Sentences text={isLast && control === null ? words.replace(/:$/, '.') : words} />
            {isLast && control && (
              <>
                {' '}
                <ControlButton {...control} small />
              </>
            )}
          </p>
        );
      })}
    </>
  );
}

/** What stands in backticks is a command, or a quotation. */
export function Sentences({ text }: { text: string }): JSX.Element {
  const controlFor = useContext(Controls);
  return (
    <>
      {text.split(/`([^`]+)`/).map((piece, place) => {
        if (place % 2 === 0) return piece;
        const control = controlFor(shellWords(piece));
        return control ? <ControlButton key={place} {...control} small /> : <code key={place}>{piece}</code>;
      })}
    </>
  );
}
