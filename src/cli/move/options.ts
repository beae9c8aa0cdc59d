import type { PasswordOptions } from '../connection/login.ts';
import type { CutoverFlags } from '../cutover/hooks.ts';
import type { GlobalOptions } from '../target.ts';

export interface Address {
  host: string;
  port: number | undefined;
}

export interface MoveOptions extends CutoverFlags, PasswordOptions, GlobalOptions {
  dryRun?: boolean;
  allDatabases?: boolean;
  schema?: string[];
  exclude?: string[];
  jobs: number;
  maxLoad: number;
  seeded?: boolean;
  stay?: boolean;
  back?: boolean;
  cleanUp?: boolean;
  force?: boolean;
  sourceAddress?: Address;
  targetAddress?: Address;
}
