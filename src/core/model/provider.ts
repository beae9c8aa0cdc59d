// The managed services that are recognised. On none of them is a customer a superuser, and none allows ALTER SYSTEM.

export const PROVIDERS = ['rds', 'aurora', 'cloudsql', 'azure', 'neon', 'supabase'] as const;
export type Provider = (typeof PROVIDERS)[number];

interface ProviderFacts {
  /** What a sentence calls it. */
  name: string;
  /** The role that has as many of a superuser's rights as a customer can get. */
  adminRole: string;
  /** Where a setting is changed. It follows "Set x to y". */
  settingsPlace(side: string): string;
  /** How long a slot may be inactive before the provider drops it. */
  idleSlotSeconds?: number;
}

export const PROVIDER_FACTS: Record<Provider, ProviderFacts> = {
  rds: { name: 'RDS', adminRole: 'rds_superuser', settingsPlace: (side) => `in the ${side}'s parameter group` },
  aurora: { name: 'Aurora', adminRole: 'rds_superuser', settingsPlace: (side) => `in the ${side}'s cluster parameter group` },
  cloudsql: { name: 'Cloud SQL', adminRole: 'cloudsqlsuperuser', settingsPlace: (side) => `in the ${side}'s database flags` },
  azure: { name: 'Azure', adminRole: 'azure_pg_admin', settingsPlace: (side) => `in the ${side}'s server parameters` },
  neon: {
    name: 'Neon',
    adminRole: 'neon_superuser',
    settingsPlace: (side) => `on the ${side} through Neon's support`,
    idleSlotSeconds: 40 * 3600,
  },
  supabase: {
    name: 'Supabase',
    adminRole: 'postgres',
    settingsPlace: (side) => `on the ${side} with \`supabase postgres-config update\``,
  },
};

/** Aurora has the roles, the IAM authentication and the reserved names of RDS. */
export function isRds(provider: Provider | undefined): boolean {
  return provider === 'rds' || provider === 'aurora';
}

/** For the address of a provider's connection pooler: how to reach the server itself. Undefined for any other. */
export function directAddressAdvice({ host, port }: { host: string; port: number }): string | undefined {
  const name = host.toLowerCase();
  if (/^[^.]+-pooler\..*\.neon\.tech$/.test(name)) return `Use the host ${name.replace('-pooler.', '.')}`;
  if (name.endsWith('.pooler.supabase.com'))
    return "Use the project's direct connection string, which has db.PROJECT.supabase.co, and needs IPv6 or the IPv4 add-on";
  const isPoolersPort =
    (name.endsWith('.supabase.co') && port === 6543) || (name.endsWith('.postgres.database.azure.com') && port === 6432);
  return isPoolersPort ? 'Use port 5432' : undefined;
}
