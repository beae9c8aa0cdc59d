import type { Endpoint } from '../../core/model/credential.ts';
import type { Provider } from '../../core/model/provider.ts';
import type { Side } from '../../core/model/snapshot.ts';
import type { LinkSpec } from '../../core/model/spec.ts';
import { majorVersion, untestedVersion } from '../../core/model/versions.ts';
import { type Examination, examine, type Trial } from '../../postgres/doctor/examine.ts';
import { drivers } from '../../postgres/engines.ts';
import { EXIT } from '../exit.ts';
import type { Output } from '../terminal/output.ts';
import { hanging, style } from '../terminal/style.ts';
import { reading } from './adoption.ts';

export interface DoctorOptions {
  as?: Side;
  engine: LinkSpec['engine'];
}

const COLOUR: Record<Trial['result'], (text: string) => string> = {
  works: style.green,
  fallback: style.cyan,
  limited: style.yellow,
  fails: style.red,
  untried: style.dim,
};
const MARGIN = 12;
const PRODUCT: Record<Provider, string> = {
  rds: 'RDS for PostgreSQL',
  aurora: 'Aurora PostgreSQL',
  cloudsql: 'Cloud SQL for PostgreSQL',
  azure: 'Azure Database for PostgreSQL',
  neon: "Neon's PostgreSQL",
  supabase: "Supabase's PostgreSQL",
};

export async function runDoctor(output: Output, endpoint: Endpoint, { as, engine }: DoctorOptions): Promise<void> {
  const sides: Side[] = as ? [as] : ['source', 'subscriber'];
  const examination = await reading(as ?? 'database', endpoint, () => examine(endpoint, drivers[engine], sides));
  output.result(examination, (safe) => examinationView(safe, sides));
  if (examination.trials.some(({ result }) => result === 'fails')) process.exitCode = EXIT.attention;
}

function examinationView({ server, trials }: Examination, sides: Side[]): string[] {
  const product = `${server.hosting ? PRODUCT[server.hosting] : 'PostgreSQL'} ${majorVersion(server)}.${server.version % 10000}`;
  const verdict = (side: Side): string => {
    const having = (wanted: Trial['result']): string =>
      trials.flatMap((trial) => (trial.side === side && trial.result === wanted ? trial.name : [])).join(', ');
    if (having('fails')) return `It cannot be a link's ${side} yet, for want of: ${having('fails')}.`;
    return having('untried') ? `As a ${side} nothing failed, but not all could be tried.` : `It can be a link's ${side}.`;
  };
  return [
    `${server.login} in ${server.database}, on ${product}`,
    ...[untestedVersion(server) ?? []].flat(),
    ...sides.flatMap((side) => [
      '',
      style.bold(`As a ${side}`),
      ...trials.filter((trial) => trial.side === side).flatMap(trialView),
    ]),
    '',
    ...sides.map(verdict),
    `Nothing was changed.${sides.length > 1 ? ' To try one side only, add --as source or --as subscriber.' : ''}`,
  ];
}

function trialView({ result, name, reason, effect, remedy }: Trial): string[] {
  const margin = ' '.repeat(MARGIN);
  return [
    hanging(`  ${COLOUR[result](result.padEnd(MARGIN - 2))}`, MARGIN, reason ? `${name}: ${reason}` : name),
    ...(effect ? [hanging(margin, MARGIN, effect)] : []),
    ...(remedy ? [hanging(`${margin}${style.dim('Remedy:')} `, MARGIN + 8, remedy)] : []),
  ];
}
