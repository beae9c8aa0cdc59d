// A server's error can quote a row. So what is stored, logged or sent holds an error's own words only where they are known to
// hold no value.

export interface ServerError {
  message: string;
  /** Undefined if the error is not the server's, as when a connection is lost. */
  sqlState?: string | undefined;
  /** Who chose the words, if the server did not. A user's function can raise any text under any SQLSTATE. */
  wordedBy?: 'function' | 'service' | undefined;
}

/** Errors about connections, constraints, names, resources and locks. Those of other classes can quote a row's values. */
const WITHOUT_VALUES = /^(08|0A|0L|23|25|28|2B|2F003|3D|3F|40|42|53|54|55|57|58)/;

const DATA_ERRORS: Record<string, string> = {
  '22001': 'a value is too long for its column',
  '22003': 'a number is out of range for its column',
  '22007': 'a value is not a valid date or time',
  '22008': 'a date or time is out of range',
  '22012': 'a value is divided by zero',
  '22021': "a value is not valid in the database's encoding",
  '22P02': "a value is not valid for its column's type",
  '22P05': "a character has no equivalent in the database's encoding",
};

export function mayQuoteRow({ sqlState, wordedBy }: ServerError): boolean {
  return wordedBy ? wordedBy === 'function' : sqlState !== undefined && !WITHOUT_VALUES.test(sqlState);
}

/** What kind of error it is, in words of ours. */
export function kindOfError({ sqlState = '', wordedBy }: ServerError): string {
  return wordedBy === 'function' ? 'a function or trigger raised an error' : (DATA_ERRORS[sqlState] ?? 'a statement failed');
}

/** The server's message, or a plain account of it where it could hold a row's values. */
export function safeMessage(error: ServerError): string {
  if (!mayQuoteRow(error)) return error.message;
  return `${kindOfError(error)} (SQLSTATE ${error.sqlState}; the server's log has the details)`;
}
