import { setFlagsFromString } from 'node:v8';

/** V8 lets the heap grow to as much as four times what is in use before it collects, which for a large link is a gigabyte. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=25');
}
