import { STEERING } from '../../core/model/remedy.ts';

export function hexOf(character: string): string {
  return character.charCodeAt(0).toString(16).padStart(4, '0');
}

/** Spells out whatever could steer the display, line breaks included. */
export function spelledOut(text: string): string {
  return text.replace(STEERING, (character) => `\\u${hexOf(character)}`);
}
