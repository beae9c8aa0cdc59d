import { mayQuoteRow, safeMessage } from '../../core/model/server-error.ts';
import { DatabaseFailure, Failure } from '../../supervisor/failure.ts';

/** What may be thrown about `error`, which came from work on `subject`. */
export function presentable(error: unknown, subject: string): unknown {
  if (!(error instanceof DatabaseFailure)) return error;
  if (!error.lacksPrivilege || mayQuoteRow(error)) return new DatabaseFailure(safeMessage(error), error.sqlState);
  if (error.message.includes('row-level security')) {
    const remedy = 'Give the role BYPASSRLS, or it would see only some of the rows.';
    return new Failure('refused', 'row-security', `Cannot work on ${subject}: ${error.message}. ${remedy}`);
  }
  const remedy = "GRANT the source's role SELECT, and the subscriber's role SELECT, INSERT, UPDATE and DELETE.";
  return new Failure('refused', 'missing-privilege', `Cannot work on ${subject}: ${error.message}. ${remedy}`);
}
