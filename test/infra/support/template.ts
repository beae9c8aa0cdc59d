import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { postgresBinaries } from '../../../src/local/postgres/binaries.ts';
import { startStub } from './http-stub.ts';

/** The tests run the functions here, so this machine's pg_dump stands in for that of Lambda's platform. */
export function cacheWithPgDump(folder) {
  symlinkSync(join(postgresBinaries(18), '..'), join(folder, 'postgresql-18-linux-aarch64'));
  return folder;
}

export const ROOT = join(import.meta.dirname, '../../..');
export const REGION = 'us-east-1';
/** The account that moto plays. */
export const ACCOUNT = '123456789012';
export const NETWORK = {
  vpcId: 'vpc-0123456789abcdef0',
  subnetIds: 'subnet-0000000a,subnet-0000000b',
  securityGroupIds: 'sg-0000000a',
};

/** Runs `cdk synth` as a user does, with no account: the only endpoint that it knows refuses everything. */
export async function cdkSynth(context = {}, args = [], cwd = ROOT) {
  const folder = mkdtempSync(join(tmpdir(), 'replorch-cdk-'));
  const noAccount = await startStub(() => ({ status: 403, body: '' }));
  const output = join(folder, 'out');
  const given = Object.entries(context).flatMap(([key, value]) => ['--context', `${key}=${value}`]);
  const env = {
    REPLORCH_CACHE_DIR: cacheWithPgDump(folder),
    PATH: process.env.PATH,
    HOME: folder,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_ENDPOINT_URL: noAccount.url,
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
  };
  const command = [join(ROOT, 'node_modules/aws-cdk/bin/cdk'), 'synth', '--quiet', '--no-notices', '--output', output];
  const remove = () => rmSync(folder, { recursive: true, force: true });
  try {
    const { stderr } = await promisify(execFile)(process.execPath, [...command, ...given, ...args], { cwd, env });
    const template = JSON.parse(readFileSync(join(output, 'ReplOrchestrator.template.json'), 'utf8'));
    return { output, template, stderr, remove };
  } catch (error) {
    remove();
    throw new Error(`cdk synth failed:\n${error.stdout}\n${error.stderr}`);
  } finally {
    await noAccount.stop();
  }
}

/** The resources of one type, each with its logical `id`. */
export function resourcesOf(template, type) {
  return Object.entries(template.Resources).flatMap(([id, resource]) => (resource.Type === type ? [{ id, ...resource }] : []));
}

/** The one resource of that type whose logical id holds `name`. */
export function resourceOf(template, type, name = '') {
  const found = resourcesOf(template, type).filter(({ id }) => id.includes(name));
  if (found.length !== 1) throw new Error(`${found.length} resources of type ${type} are named like "${name}"`);
  return found[0];
}

/** The statements of all the policies of a function's role. */
export function statementsOf(template, lambda) {
  const [roleId] = lambda.Properties.Role['Fn::GetAtt'];
  return resourcesOf(template, 'AWS::IAM::Policy')
    .filter(({ Properties }) => Properties.Roles?.some(({ Ref }) => Ref === roleId))
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement);
}

const PSEUDO = { 'AWS::Region': REGION, 'AWS::AccountId': ACCOUNT, 'AWS::Partition': 'aws' };

/** Evaluates Ref, Fn::GetAtt and Fn::Join. `known` holds `{Ref, Arn}` by logical id; any other id stands for itself. */
export function resolved(value, known = {}) {
  if (Array.isArray(value)) return value.map((item) => resolved(item, known));
  if (typeof value !== 'object' || value === null) return value;
  if (value.Ref) return PSEUDO[value.Ref] ?? known[value.Ref]?.Ref ?? value.Ref;
  if (value['Fn::GetAtt']) return known[value['Fn::GetAtt'][0]]?.[value['Fn::GetAtt'][1]] ?? value['Fn::GetAtt'].join('.');
  if (value['Fn::Join']) return resolved(value['Fn::Join'][1], known).join(value['Fn::Join'][0]);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolved(item, known)]));
}
