import { goTo, settingsAddress } from '../address.ts';
import { showPanel } from '../focus.ts';
import type { Control, ControlFor } from '../parts/advice.tsx';
import type { Change } from '../parts/change.tsx';
import type { Subject } from '../session.ts';
import { amendSettings, editOf } from '../spec/draft.ts';
import { FIELDS } from '../spec/fields.ts';
import { needsResync, pause, refreshConnection, release, repair, resume, resync, skip, verify } from './changes.tsx';

/** The controls that stand in for the commands in a link's remedies. Someone who may not use one is shown the command. */
export function remedyControls(subject: Subject, showValues: () => void): ControlFor {
  const { client, name, link, request, isOperator, isAdmin } = subject;
  const asking = (label: string, change: Change): Control => ({ label, press: () => request(change) });
  const showing = (panel: string): Control => ({ label: `Go to ${panel}`, press: () => showPanel(panel) });
  const settings = (of: string): Control => ({ label: `Open the settings of ${of}`, press: () => goTo(settingsAddress(of)) });

  const ofOperators = ([verb, , ...rest]: string[]): Control | undefined => {
    const [first = '', second] = rest;
    const tables = first === '--table' && second ? [second] : undefined;
    switch (verb) {
      case 'heal':
      case 'plan':
        return showing('Plan');
      case 'health':
        return { label: 'Show values', press: showValues };
      case 'pause':
        return asking('Pause', pause(subject));
      case 'resume':
        return asking('Resume', resume(subject));
      case 'verify':
        return asking(tables ? 'Verify this table' : 'Verify', verify(subject, tables));
      case 'repair':
        if (needsResync(link)) return asking('Resync', resync(subject));
        return asking(tables ? 'Repair this table' : 'Repair', repair(subject, tables));
      case 'resync':
        return asking('Resync', resync(subject));
      case 'skip':
        return asking('Skip', skip(subject, first));
      case 'decline':
        return asking('Decline', { run: () => client.decline(name, rest).then(() => 'Declined.') });
      case 'refresh-connection':
        return asking('Refresh the connection', refreshConnection(subject));
      default:
        return undefined;
    }
  };

  const ofAdmins = (words: string[]): Control | undefined => {
    const [, verb = '', target = name] = words;
    const edit = editOf(words);
    if (edit && !FIELDS[edit.path].isFixed) {
      const press = (): void => {
        amendSettings(link, edit);
        goTo(settingsAddress(name));
      };
      return { label: edit.label, press };
    }
    if (words[0] !== 'replorch') return undefined;
    if (verb === 'release') return asking('Release', release(subject));
    if (verb === 'cutover') return showing('Cutover');
    if (verb === 'delete') return settings(target);
    return ['update', 'apply', 'credentials'].includes(verb) ? settings(name) : undefined;
  };

  return (words) => {
    const [program, verb, target] = words;
    const isOwn = program === 'replorch' && target === name;
    // The page follows the link by itself.
    if (isOwn && verb === 'wait') return null;
    if (isOwn && verb === 'job') return showing('Jobs');
    if (isOwn && verb === 'events') return showing('Timeline');
    const control = isOwn && isOperator ? ofOperators(words.slice(1)) : undefined;
    return control ?? (isAdmin ? ofAdmins(words) : undefined);
  };
}
