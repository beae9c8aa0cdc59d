/** The cases that `npm test` runs: one for each way that a link has. The slow tests run the others. */
export const QUICK_CASES = [
  'additive/an-enum-gains-a-label',
  'cutover/an-index-a-default-and-a-view-are-mirrored',
  'default/a-column-is-added',
  'follow/a-column-comes-and-goes-while-changes-are-queued',
  'follow/a-column-is-renamed-twice-among-queued-rows',
  'follow/a-table-is-renamed-in-one-transaction-with-writes',
  'follow/a-type-is-widened-and-narrowed-again-around-many-transactions',
  'follow/an-integer-becomes-a-timestamp',
  'follow/columns-are-added-with-a-constant-and-a-volatile-default',
  'follow/partitions-are-created-attached-and-dropped',
  'follow/the-key-is-dropped',
  'follow/the-slot-is-advanced-by-hand',
  'follow/two-columns-swap-names-and-swap-back',
];
