import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { Signer } from '@aws-sdk/rds-signer';
import type { Endpoint } from '../core/model/credential.ts';

const REGION_IN_HOST = /\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:rds\.)?amazonaws\.com(?:\.cn)?$/i;

/** Shared by all signers, since each would otherwise fetch credentials anew for its one login. */
const credentials = defaultProvider();

/** The password for RDS's IAM authentication. It is signed for the database's region, which need not be the service's. */
export async function iamToken({ host, port, username }: Pick<Endpoint, 'host' | 'port' | 'username'>): Promise<string> {
  const region = REGION_IN_HOST.exec(host)?.[1]?.toLowerCase() ?? process.env.AWS_REGION;
  if (!region) throw new Error(`${host} is not an endpoint of RDS, and AWS_REGION is not set`);
  return new Signer({ hostname: host, port, username, region, credentials }).getAuthToken();
}
