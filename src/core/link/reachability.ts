import { type Context, isOwnDatabase } from '../model/context.ts';
import { critical, type Finding, warning } from '../model/finding.ts';
import { INSUFFICIENT_PRIVILEGE } from '../model/grants.ts';
import { OLDEST_TRANSACTIONS, shellWord } from '../model/remedy.ts';
import type { Outage, Role, TriedLogin } from '../model/snapshot.ts';
import { OLDEST_MAJOR, untestedVersion } from '../model/versions.ts';
import { identifier } from '../sql/quote.ts';

const ROLE_NAMES: Record<Role, string> = {
  source: 'the source',
  sourceAdmin: 'the source as its administrator',
  subscriber: 'the subscriber',
};
const UPGRADE = `Upgrade it to PostgreSQL ${OLDEST_MAJOR} or later. To see what it runs: SHOW server_version;`;

/** Could both sides be observed? */
export function checkReachability(context: Context): Finding[] {
  const { snapshot } = context;
  const unread = (['source', 'subscriber'] as const).filter((side) => isOwnDatabase(context, side) && !snapshot[side]?.structure);
  return [
    ...snapshot.outages.map(describeOutage),
    ...unread.map((side) =>
      warning(
        'structure-unreadable',
        `The structure of the ${side}'s tables could not be read, so drift would go unseen.`,
        `A migration that holds a lock causes this, and it ends with the migration. If it lasts, run on the ${side}: ${OLDEST_TRANSACTIONS}`,
      ),
    ),
  ];
}

/** A server that answers, and is of no use as it is. */
function describeUnfit(outage: Outage): Finding | undefined {
  const { kind, message, remedy = UPGRADE } = outage;
  if (kind === 'failed') return describeSqlError(outage);
  if (kind === 'unsupported') return critical('unsupported', message, remedy);
  return kind === 'forbidden' ? critical('missing-privilege', message, remedy) : undefined;
}

function describeSqlError({ role, message, statement, login }: Outage): Finding {
  const text = `The login to ${ROLE_NAMES[role]} works, but a query there fails: ${sentence(message)} (SQLSTATE ${statement?.sqlState})`;
  const doctor = `replorch doctor ${login ? shellWord(login.url) : '--help'}`;
  if (statement?.sqlState === INSUFFICIENT_PRIVILEGE)
    return critical('missing-privilege', text, `Grant the role what the error names. To see all that it lacks: ${doctor}`);
  const untested = statement && untestedVersion(statement);
  if (untested)
    return critical('query-failed', `${text} ${untested}`, `Use a newer release of replorch. To see what works: ${doctor}`);
  return critical('query-failed', text, `The server's log has the query. To see what works there: ${doctor}`);
}

function describeOutage(outage: Outage): Finding {
  const { role, kind, message, login } = outage;
  const unfit = describeUnfit(outage);
  if (unfit) return unfit;
  const place = `${ROLE_NAMES[role]}${login ? ` at ${login.url}` : ''}`;
  if (kind === 'rejected')
    return critical('credential-rejected', `Cannot log in to ${place}: ${whyRejected(outage)}`, loginRemedy(outage));
  const code = role === 'subscriber' ? 'subscriber-unreachable' : 'source-unreachable';
  const remedy = login
    ? `Check that the server is up, and the network between the service and it: pg_isready -d ${shellWord(login.url)}`
    : 'Check that the credential store can be reached, and holds the credential: replorch credentials exists --help';
  return critical(code, `Cannot reach ${place}: ${sentence(message)}`, remedy);
}

function whyRejected({ message, expiredAt }: Outage): string {
  return expiredAt ? `the role's password has expired. It was VALID UNTIL ${expiredAt}.` : sentence(message);
}

function loginRemedy({ login, expiredAt, remedy }: Outage): string {
  if (!login)
    return (
      remedy ?? "Store the link's credential again, with its host, database, user and password: replorch credentials set --help"
    );
  if (expiredAt) return `Run on the source: ALTER ROLE ${identifier(login.username)} VALID UNTIL 'infinity';`;
  if (login.by || login.isReadOnly) return `${whatToCheck(login)}: psql ${shellWord(login.url)}`;
  const store = `replorch credentials set ${shellWord(login.credentialId)} ${shellWord(login.url)}`;
  return `Check pg_hba.conf and the role's VALID UNTIL, which give the same error. If the password has changed, run: ${store}`;
}

function whatToCheck({ by, username, credentialId }: TriedLogin): string {
  if (by === 'iam')
    return `Check that the server has IAM authentication on, that ${username} is a member of rds_iam, and that the service's AWS role has rds-db:connect for it. With a token as the password, try`;
  if (by === 'certificate')
    return `Check that the certificate in ${credentialId} is current, is made out to ${username}, and comes from an authority in the server's ssl_ca_file. With PGSSLCERT and PGSSLKEY set, try`;
  return `Check the password in ${credentialId}, pg_hba.conf and the role's VALID UNTIL, which give the same error`;
}

/** An outage as a reason to refuse a new link. */
export function refusalFor(outage: Outage): Finding {
  const { role, login, expiredAt } = outage;
  const check = "Check the credential's host, port, database, user, password and sslmode, and the server's pg_hba.conf";
  const remedy =
    expiredAt || !login || (login.by && outage.kind === 'rejected')
      ? loginRemedy(outage)
      : `${check}: psql ${shellWord(login.url)}`;
  return (
    describeUnfit(outage) ?? critical('cannot-connect', `Cannot connect to ${ROLE_NAMES[role]}: ${whyRejected(outage)}`, remedy)
  );
}

export function sentence(text: string): string {
  return text.endsWith('.') ? text : `${text}.`;
}
