import type { ComponentChildren, JSX } from 'preact';
import { useId } from 'preact/hooks';

interface Labelled {
  label: string;
  help?: ComponentChildren;
}

/** Ties a field to what is being edited. */
export interface Binding<Value> {
  value: Value;
  set(value: Value): void;
}

type Wiring = { id: string; 'aria-describedby': string | undefined };

/** Names, hosts and patterns are no prose, and a phone must not correct them. */
const VERBATIM = { autocomplete: 'off', autocapitalize: 'off', spellcheck: false } as const;

function Field({ label, help, children }: Labelled & { children(wiring: Wiring): ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': help ? `${id}-help` : undefined })}
      {help && <small id={`${id}-help`}>{help}</small>}
    </div>
  );
}

type TextProps = Labelled &
  Partial<Binding<string>> &
  Pick<JSX.InputHTMLAttributes, 'name' | 'required' | 'pattern' | 'min' | 'max' | 'step' | 'placeholder'> & {
    type?: 'text' | 'number' | 'password';
    /** Shown beside the input. */
    children?: ComponentChildren;
  };

export function Text({ label, help, set, children, ...attributes }: TextProps): JSX.Element {
  return (
    <Field label={label} help={help}>
      {(wiring) => (
        <div class="control">
          <input {...VERBATIM} {...wiring} {...attributes} onInput={(event) => set?.(event.currentTarget.value)} />
          {children}
        </div>
      )}
    </Field>
  );
}

type LinesProps = Labelled & Partial<Binding<string>> & { name?: string; problemOf?(text: string): string | undefined };

export function Lines({ label, help, set, problemOf, ...attributes }: LinesProps): JSX.Element {
  const edit = ({ currentTarget: field }: JSX.TargetedInputEvent<HTMLTextAreaElement>): void => {
    field.setCustomValidity(problemOf?.(field.value) ?? '');
    set?.(field.value);
  };
  return (
    <Field label={label} help={help}>
      {(wiring) => <textarea rows={3} {...VERBATIM} {...wiring} {...attributes} onInput={edit} />}
    </Field>
  );
}

type ChoiceProps<Value extends string> = Labelled & Partial<Binding<Value>> & { name?: string; options: Record<Value, string> };

export function Choice<Value extends string>({ label, help, set, options, ...attributes }: ChoiceProps<Value>): JSX.Element {
  return (
    <Field label={label} help={help}>
      {(wiring) => (
        <select {...wiring} {...attributes} onChange={(event) => set?.(event.currentTarget.value as Value)}>
          {Object.entries<string>(options).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Tick({ label, help, name, value, set }: Labelled & { name?: string } & Partial<Binding<boolean>>): JSX.Element {
  return (
    <label class="tick">
      <input type="checkbox" name={name} checked={value} onChange={(event) => set?.(event.currentTarget.checked)} />
      <span>
        {label} {help && <small>{help}</small>}
      </span>
    </label>
  );
}
