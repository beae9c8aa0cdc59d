import { useReducer } from 'preact/hooks';

/** Only in memory, since a login that is being typed is among it. */
const kept = new Map<string, unknown>();

/** State that outlasts its page, so that Back, Cancel or an error loses nothing that was typed. Setting undefined forgets it. */
export function useKept<Value>(key: string): [Value | undefined, (value: Value | undefined) => void] {
  const [, renderAgain] = useReducer<number, void>((count) => count + 1, 0);
  const set = (value: Value | undefined): void => {
    keep(key, value);
    renderAgain();
  };
  return [keptAs<Value>(key), set];
}

export function keptAs<Value>(key: string): Value | undefined {
  return kept.get(key) as Value | undefined;
}

export function keep(key: string, value: unknown): void {
  kept.set(key, value);
}

export function forgetAll(): void {
  kept.clear();
}
