import * as z from 'zod';

/** Each may do all that those before it may. */
export const roleSchema = z.enum(['viewer', 'operator', 'admin']);
export type Role = z.infer<typeof roleSchema>;

export const callerSchema = z.object({
  name: z.string(),
  /** Null on AWS, where IAM has judged each call before it arrives. */
  role: roleSchema.nullable(),
});
export type Caller = z.infer<typeof callerSchema>;

export function hasRole({ role }: Pick<Caller, 'role'>, least: Role): boolean {
  return role === null || roleSchema.options.indexOf(role) >= roleSchema.options.indexOf(least);
}

/** Whether a route that viewers may call too can show this caller a row's values. IAM does not tell what else a caller may do. */
export function maySeeValues(caller: Caller): boolean {
  return caller.role !== null && hasRole(caller, 'operator');
}
