import type { Answer } from '../../../client/shapes.ts';
import type { Change } from '../parts/change.tsx';
import { Servers } from '../parts/servers.tsx';
import type { Session, Subject } from '../session.ts';

/** Every question about the link then begins with its servers, as the page showed them at the click. */
export function subjectOf(session: Session, name: string, link: Answer<'link'>): Subject {
  const withServers = ({ run, question }: Change): Change => ({
    run: async (answers) => {
      const result = await run(answers);
      return typeof result === 'object' && 'run' in result ? withServers(result) : result;
    },
    question: question && {
      ...question,
      details: (
        <>
          <Servers link={link} />
          {question.details}
        </>
      ),
    },
  });
  return { ...session, name, link, from: link.direction ?? 'forward', request: (change) => session.request(withServers(change)) };
}
