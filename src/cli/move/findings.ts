import { withoutCommands } from '../../client/wording/advice.ts';
import { acceptanceOf } from '../../client/wording/cutover.ts';
import { withAccepted } from '../../core/cutover/readiness.ts';
import { cutoverRequestSchema } from '../../core/model/cutover.ts';
import { type Finding, worstFirst } from '../../core/model/finding.ts';
import { shellWord } from '../../core/model/remedy.ts';
import type { Move } from './move.ts';

// A link words its findings for someone who has a service to ask. The one that `move` runs ends with the command.

const MOST_NAMED = 10;
const OWN_FLAGS = /^--(ignore|exclude|schema|max-pause|source-address|target-address|stay)\b/;
export const TRY_AGAIN = 'Remove the cause, and run the same command again.';

export const isObstacle = ({ severity }: Finding): boolean => severity === 'critical';

export const PASSWORD_OF = 'password:';

/** A role must be there before it can be given its password, so the lack of one stops only the switch. */
export const stopsCopy = (finding: Finding): boolean => isObstacle(finding) && !finding.object?.startsWith(PASSWORD_OF);

/** Without the sentences that give a command of the service's, or a flag that `move` does not have. */
export function withoutService(advice: string): string {
  return withoutCommands(advice, (command) => /^(replorch (?!doctor )|--)/.test(command) && !OWN_FLAGS.test(command));
}

/** With a remedy that can be followed with `move` and psql. */
export function forMove(finding: Finding): Finding {
  const acceptance = isObstacle(finding) && acceptanceOf(finding);
  const remedy = withoutService(finding.remedy);
  const message = withoutService(finding.message);
  if (!acceptance || remedy.includes('--ignore ')) return { ...finding, message, remedy: remedy || TRY_AGAIN };
  // First, since what is to be pasted must end the text.
  const acceptIt = `To accept it, add \`--ignore ${shellWord(acceptance)}\`.`;
  return { ...finding, message, remedy: remedy ? `${acceptIt} Otherwise: ${remedy}` : acceptIt };
}

/** With what --ignore accepts turned into notes, the worst first. */
export function judged(ignore: readonly string[], findings: readonly Finding[]): Finding[] {
  return withAccepted(findings, cutoverRequestSchema.parse({ ignore })).map(forMove);
}

/** Among several databases, each finding says which it is about. Roles belong to the whole cluster. */
export function located({ options, ends }: Pick<Move, 'options' | 'ends'>, findings: readonly Finding[]): Finding[] {
  const isOfCluster = ({ object = '' }: Finding): boolean => /^(role|password|server):/.test(object);
  return findings.map((finding) =>
    options.allDatabases && !isOfCluster(finding)
      ? { ...finding, message: `In ${ends.source.database}: ${finding.message}` }
      : finding,
  );
}

/** Each once, the worst first. */
export function merged(findings: readonly Finding[]): Finding[] {
  return worstFirst([...new Map(findings.map((finding) => [finding.message, finding])).values()]);
}

export function listed(names: readonly string[]): string {
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return `${names.slice(0, MOST_NAMED).join(', ')}${more}`;
}
