import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command } from 'commander';
import * as z from 'zod';
import { numberFrom, repeated } from '../arguments.ts';

/** The user's own commands. They run here, and the service never sees them. */
export interface Hooks {
  before?: string | undefined;
  after?: string | undefined;
  onFailure?: string | undefined;
}

/** From just before --before until --after or --on-failure has worked, one of those two is owed to the user's clients. */
export const owedHookSchema = z.object({ jobId: z.string(), variables: z.record(z.string(), z.string()) });
export type OwedHook = z.infer<typeof owedHookSchema>;

export interface CutoverFlags extends Hooks {
  maxPause: number;
  reverse: boolean;
  ignore?: string[];
  yes?: boolean;
}

export function addCutoverOptions(command: Command): Command {
  return command
    .option('--max-pause <seconds>', 'give up if writes would stand still for longer', numberFrom(0.1, 300), 10)
    .option('--no-reverse', 'keep no way back to the old primary')
    .option('--ignore <finding>', 'accept a finding, such as left-behind:public.audit (repeatable)', repeated())
    .option('--before <command>', 'a shell command to run just before the pause')
    .option('--after <command>', 'a shell command to run once writes have moved')
    .option('--on-failure <command>', 'a shell command to run if, after --before, writes stay where they are')
    .option('-y, --yes', 'do not ask');
}

/** Answers whether it succeeded. In a session of its own, it is not ended half-way by Ctrl-C. */
export async function runHook(command: string | undefined, variables: Record<string, string>): Promise<boolean> {
  if (!command) return true;
  const child = spawn(command, { shell: true, detached: true, stdio: ['ignore', 2, 2], env: { ...process.env, ...variables } });
  const [code] = await once(child, 'exit');
  return code === 0;
}
