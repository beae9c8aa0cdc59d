import { type Command, Option } from 'commander';
import { linkSpecSchema } from '../../core/model/spec.ts';
import { credentialId } from '../arguments.ts';
import { iamOption } from '../connection/iam-option.ts';
import { asEndpoint, type PasswordOptions, resolveLogins } from '../connection/login.ts';
import { outputOf } from '../context.ts';
import type { DiscoverOptions } from '../direct/discover.ts';
import type { DoctorOptions } from '../direct/doctor.ts';
import { withExamples } from '../help.ts';

const URL_FORM = 'postgres://user@host:port/database';
const [SOURCE, SUBSCRIBER] = ['postgres://replicator@db1.example.com/shop', 'postgres://admin@db2.example.com/reports'];

/** The commands that talk to databases themselves. */
export function addDirectCommands(program: Command): void {
  const doctor = program
    .command('doctor')
    .description('try each function and privilege that a link needs of one login; it changes nothing')
    .argument('<url>', URL_FORM)
    .addOption(new Option('--as <side>', 'only what this side needs; by default, both').choices(['source', 'subscriber']))
    .addOption(
      new Option('--engine <engine>', 'what is to carry the rows').choices(linkSpecSchema.shape.engine.options).default('native'),
    )
    .option('--password-stdin', 'read the password from standard input')
    .addOption(iamOption())
    .addHelpText('after', '\nIt exits with 3 if no link could run with this login, and with 1 if it cannot connect.')
    .action(async (url: string, options: PasswordOptions & DoctorOptions) => {
      const { database } = await resolveLogins({ database: url }, options, 'direct');
      const { runDoctor } = await import('../direct/doctor.ts');
      await runDoctor(outputOf(doctor), asEndpoint(database), options);
    });
  withExamples(doctor, `doctor ${SOURCE} --as source`, `doctor ${SUBSCRIBER} --as subscriber --json`);

  const check = program
    .command('check')
    .description('print the findings and plan of a subscription that exists; it changes nothing')
    .argument('<source-url>', URL_FORM)
    .argument('<subscriber-url>', URL_FORM)
    .option('--subscription <name>', 'only this one; by default, all that read from the source')
    .option('--password-stdin', "read the passwords from standard input: the source's line, then the subscriber's")
    .action(async (sourceUrl: string, subscriberUrl: string, options: PasswordOptions & { subscription?: string }) => {
      const { source, subscriber } = await resolveLogins({ source: sourceUrl, subscriber: subscriberUrl }, options, 'direct');
      const { runCheck } = await import('../direct/check.ts');
      await runCheck(outputOf(check), asEndpoint(source), asEndpoint(subscriber), options.subscription);
    });
  withExamples(check, `check ${SOURCE} ${SUBSCRIBER}`);

  const discover = program
    .command('discover')
    .description("print a database's subscriptions as a links file, ready to adopt")
    .argument('<subscriber-url>', URL_FORM)
    .option('--source <credential>', 'the credential id to write for the source', credentialId)
    .option('--subscriber <credential>', 'the credential id to write for the subscriber', credentialId)
    .option('--password-stdin', 'read the password from standard input')
    .action(async (url: string, options: PasswordOptions & DiscoverOptions) => {
      const { subscriber } = await resolveLogins({ subscriber: url }, options, 'direct');
      const { runDiscover } = await import('../direct/discover.ts');
      await runDiscover(outputOf(discover), asEndpoint(subscriber), options);
    });
  withExamples(discover, `discover ${SUBSCRIBER} > links.yaml`);
}
