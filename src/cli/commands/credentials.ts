import { type Command, Option } from 'commander';
import { ApiError } from '../../client/api-error.ts';
import { formatLocation } from '../../client/wording/condition.ts';
import { credentialId } from '../arguments.ts';
import { type PasswordOptions, resolveLogins } from '../connection/login.ts';
import { contextOf } from '../context.ts';
import { EXIT } from '../exit.ts';
import { withExamples } from '../help.ts';

export function addCredentialCommands(program: Command): void {
  const credentials = program.command('credentials').description('store, rotate and delete the logins that links use');
  const withId = (verb: string, description: string): Command =>
    credentials.command(verb).description(description).argument('<id>', 'scheme:path, such as local:orders-source', credentialId);
  const example = 'credentials set local:orders-source postgres://replicator@db1.example.com/shop';
  withExamples(credentials, example, 'credentials stores');

  const setting = withId('set', 'store a credential; one that links use is tested first, and is then a rotation')
    .argument('<url>', 'postgres://user@host:port/database; sslmode is require unless the URL says otherwise')
    .option('--password-stdin', 'read the password from standard input, not PGPASSWORD, ~/.pgpass or a prompt')
    .addOption(new Option('--iam', "log in with RDS's IAM authentication, and store no password").conflicts('passwordStdin'))
    .option('--force', 'store it without the test, as for a server that is down or a password that is yet to be set')
    .action(set);
  withExamples(
    setting,
    example,
    `${example} --password-stdin < password.txt`,
    "credentials set local:reports 'postgres://replorch@db2.example.com/reports?sslcert=replorch.crt&sslkey=replorch.key'",
  );
  withExamples(withId('exists', 'say whether a credential is stored').action(exists), 'credentials exists local:orders-source');
  withExamples(
    withId('delete', 'delete a credential that no link uses').action(remove),
    'credentials delete local:orders-source',
  );
  withExamples(
    credentials.command('stores').description('list the schemes that ids may use').action(stores),
    'credentials stores',
  );
}

async function set(id: string, url: string, options: PasswordOptions & { force?: boolean }, command: Command): Promise<void> {
  const { client, output } = await contextOf(command);
  const { database: login } = await resolveLogins({ database: url }, options);
  const answer = await client.putCredential({ id, ...login }, { test: !options.force }).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.code === 'credential-rejected')) throw error;
    throw new ApiError(error.status, error.code, `${error.message} To store it all the same, add: --force`);
  });
  const ways = [login.password && 'a password', login.sslcert && 'a client certificate', login.authentication && 'IAM'];
  const by = login.sslcert || login.authentication ? `, by ${ways.filter(Boolean).join(' and ')}` : '';
  const stored = { ...answer, username: login.username, location: formatLocation(login), sslmode: login.sslmode ?? 'require' };
  output.result(stored, (safe) => [
    `Stored ${safe.credentialId}: ${safe.username} at ${safe.location}, sslmode ${safe.sslmode}${by}.`,
  ]);
}

async function exists(id: string, _options: object, command: Command): Promise<void> {
  const { client, output } = await contextOf(command);
  const answer = await client.credentialExists(id);
  output.result(answer, (safe) => [`${safe.credentialId} ${safe.exists ? 'exists' : 'does not exist'}.`]);
  if (!answer.exists) process.exitCode = EXIT.attention;
}

async function remove(id: string, _options: object, command: Command): Promise<void> {
  const { client, output } = await contextOf(command);
  output.result(await client.deleteCredential(id), (safe) => [`Deleted ${safe.credentialId}.`]);
}

async function stores(_options: object, command: Command): Promise<void> {
  const { client, output } = await contextOf(command);
  output.result(await client.credentialStores(), ({ schemes }) => schemes);
}
