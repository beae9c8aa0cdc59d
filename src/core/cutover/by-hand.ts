import { BY_HAND, OPEN_FENCE, READ_FENCE } from '../sql/fence.ts';

/** For a person who has only psql. Where several databases share a pause, `first` is the one whose fence decides. */
export function byHand(first?: string): string {
  if (first === undefined) return BY_HAND;
  return `-- If the service is gone and a database takes no writes, run this on the source's server, in ${JSON.stringify(first)}:
${READ_FENCE}
-- "closed": the other server has every row. Run this there, in each database.
-- "open": nothing has moved. Run this on the source's server, in each database.
${OPEN_FENCE}`;
}
