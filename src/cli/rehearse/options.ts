import type { GlobalOptions } from '../target.ts';

export interface RehearseOptions extends GlobalOptions {
  schemaFile?: string;
  healPolicy?: 'additive' | 'follow';
  file?: string;
  source?: string;
  pgVersion?: number;
  ignoreTrigger?: string[];
  transaction: boolean;
  format: 'text' | 'github';
}
