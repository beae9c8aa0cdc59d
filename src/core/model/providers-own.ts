import type { Provider } from './provider.ts';

/** What a provider keeps on its servers for its own use. None of it belongs on another server. */
interface ProvidersOwn {
  /** The roles that only the provider logs in as. */
  internalRoles: RegExp;
  /** The roles through which it gives customers their rights. */
  groupRoles?: RegExp;
  databases: string[];
  schemas: string[];
  extensions: RegExp;
}

const OF_RDS: ProvidersOwn = {
  internalRoles: /^(rdsadmin|rdsrepladmin|rdstopmgr|rdsproxyadmin|rdswriteforwarduser)$/,
  groupRoles: /^rds_/,
  databases: ['rdsadmin'],
  schemas: [],
  extensions: /^(aws_|rds_|apg_|aurora_|pg_transport$)/,
};

const OWN: Record<Provider, ProvidersOwn> = {
  rds: OF_RDS,
  aurora: OF_RDS,
  cloudsql: {
    internalRoles: /^cloudsql(admin|agent|importexport|replica|observability|connpooladmin)$/,
    groupRoles: /^cloudsql/,
    databases: ['cloudsqladmin'],
    schemas: ['google_vacuum_mgmt'],
    extensions: /^google_/,
  },
  azure: {
    internalRoles: /^(azuresu|azure_superuser|replication)$/,
    groupRoles: /^azure_/,
    databases: ['azure_maintenance', 'azure_sys'],
    schemas: [],
    extensions: /^(azure|pgaadauth$)/,
  },
  neon: {
    internalRoles: /^(cloud_admin|neon_service)$/,
    groupRoles: /^neon_superuser$/,
    databases: [],
    schemas: ['neon', 'neon_migration'],
    extensions: /^neon(_|$)/,
  },
  // Its roles anon, authenticated and service_role are named by the application's own policies and grants, so those do move.
  supabase: {
    internalRoles: /^(supabase_|pgsodium_|(authenticator|dashboard_user|pgbouncer)$)/,
    databases: ['_supabase'],
    schemas: [
      ...['auth', 'storage', 'realtime', '_realtime', 'vault', 'graphql', 'graphql_public', 'pgbouncer', 'net'],
      ...['supabase_functions', 'pgsodium', 'pgsodium_masks'],
    ],
    extensions: /^(supabase_vault|pg_graphql|pgsodium|pg_net)$/,
  },
};

export function isInternalRole(provider: Provider | undefined, role: string): boolean {
  return provider !== undefined && OWN[provider].internalRoles.test(role);
}

export function isProvidersOwn(
  provider: Provider | undefined,
  kind: 'role' | 'database' | 'schema' | 'extension',
  name: string,
): boolean {
  if (!provider) return false;
  const { groupRoles, databases, schemas, extensions } = OWN[provider];
  if (kind === 'role') return isInternalRole(provider, name) || Boolean(groupRoles?.test(name));
  if (kind === 'extension') return extensions.test(name);
  return (kind === 'database' ? databases : schemas).includes(name);
}
