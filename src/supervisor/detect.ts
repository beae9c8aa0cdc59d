import type { Finding } from '../core/model/finding.ts';
import type { Link } from '../core/model/link.ts';
import { describeError, redact } from '../core/model/redact.ts';
import type { Report } from '../core/model/status.ts';
import type { Services } from './services.ts';

const PATIENCE_MS = 3000;
const MOST_CHARACTERS = 1000;
const EXPLAINABLE: Finding['code'][] = ['apply-error', 'copy-stuck', 'stream-interrupted', 'row-conflict'];

/** The report's findings, with what the detectors know about a stall added. A detector that fails changes nothing. */
export async function explainFindings(
  services: Services,
  link: Link,
  { status, findings }: Report,
  showsValues: boolean,
): Promise<Finding[]> {
  const target = findings.find(({ code }) => EXPLAINABLE.includes(code));
  if (!target) return findings;
  const { spec, locations, state } = link;
  const since = state.stream.troubleSince ?? services.clock();
  // A copy, so that no detector can change what is stored.
  const sick = structuredClone({ spec, status, findings, since, locations, subscriptionOid: state.subscriptionOid });
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const gaveUp = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  const detectors = services.detectors.filter(({ quotesNoRows }) => showsValues || quotesNoRows === true);
  const answers = await Promise.all(
    detectors.map(async (detector) => {
      try {
        return await Promise.race([detector.explain(sick, signal), gaveUp]);
      } catch (error) {
        services.log.error('a detector failed', { link: spec.name, detector: detector.name, error: describeError(error) });
        return undefined;
      }
    }),
  );
  const answer = answers.find((text) => typeof text === 'string' && text.trim());
  return findings.map((finding) =>
    finding === target && answer
      ? { ...finding, message: `${finding.message} The server said: ${presentable(answer)}` }
      : finding,
  );
}

/** One line first, because a password is hidden only up to the end of its line. */
function presentable(answer: string): string {
  const text = redact(answer.replace(/[\s\p{Cc}]+/gu, ' ').trim());
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}...` : text;
}
