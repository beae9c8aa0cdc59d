// What an action can wait for that ends by itself while the stream flows. Any other wait takes another action, or a person.

export const STREAM_TO_REACH_IT = 'the stream to reach this change';
export const STREAM_TO_PASS_ATTACH = 'the stream to pass the ATTACH PARTITION and be started anew';
export const STREAM_TO_PASS_SUSPICION = 'the stream to pass the change that made the rows suspect';
export const BUILD_TO_END = 'an index or a scan that is under way';

const ENDING_BY_THEMSELVES = [STREAM_TO_REACH_IT, STREAM_TO_PASS_ATTACH, STREAM_TO_PASS_SUSPICION, BUILD_TO_END];

export function endsByItself(waitingFor: string): boolean {
  return ENDING_BY_THEMSELVES.includes(waitingFor);
}
