import { closest, distance } from 'fastest-levenshtein';

interface Keyword {
  variable?: string;
  /** Every value is honoured, or only these. */
  honoured: true | string[];
  /** What to do in place of a value that is not. */
  instead?: string;
}

function only(variable?: string, ...honoured: string[]): Keyword {
  return { ...(variable && { variable }), honoured };
}

/** The connection keywords of libpq 18. */
export const KEYWORDS: ReadonlyMap<string, Keyword> = new Map(
  Object.entries<Keyword>({
    host: { variable: 'PGHOST', honoured: true },
    hostaddr: { variable: 'PGHOSTADDR', honoured: true },
    port: { variable: 'PGPORT', honoured: true },
    dbname: { variable: 'PGDATABASE', honoured: true },
    user: { variable: 'PGUSER', honoured: true },
    password: { variable: 'PGPASSWORD', honoured: true },
    passfile: { variable: 'PGPASSFILE', honoured: true },
    service: { variable: 'PGSERVICE', honoured: true },
    sslmode: { variable: 'PGSSLMODE', honoured: true },
    sslrootcert: { variable: 'PGSSLROOTCERT', honoured: true },
    sslcert: { variable: 'PGSSLCERT', honoured: true },
    sslkey: { variable: 'PGSSLKEY', honoured: true },
    sslpassword: { honoured: true },
    // It yields to the name that replorch gives its sessions.
    fallback_application_name: { honoured: true },
    application_name: only('PGAPPNAME', 'replorch'),
    channel_binding: only('PGCHANNELBINDING', 'disable', 'prefer', 'require'),
    options: { variable: 'PGOPTIONS', honoured: true },
    target_session_attrs: { ...only('PGTARGETSESSIONATTRS', 'any'), instead: 'Give a host name that leads to that server.' },
    sslcertmode: only('PGSSLCERTMODE', 'disable', 'allow'),
    client_encoding: only('PGCLIENTENCODING', 'utf8', 'utf-8', 'unicode', 'auto'),
    connect_timeout: only('PGCONNECT_TIMEOUT'),
    gssdelegation: only('PGGSSDELEGATION', '0'),
    gssencmode: only('PGGSSENCMODE', 'disable', 'prefer'),
    gsslib: only('PGGSSLIB'),
    keepalives: only(),
    keepalives_count: only(),
    keepalives_idle: only(),
    keepalives_interval: only(),
    krbsrvname: only('PGKRBSRVNAME'),
    load_balance_hosts: only('PGLOADBALANCEHOSTS', 'disable'),
    max_protocol_version: only('PGMAXPROTOCOLVERSION', '3.0'),
    min_protocol_version: only('PGMINPROTOCOLVERSION', '3.0'),
    oauth_client_id: only(),
    oauth_client_secret: only(),
    oauth_issuer: only(),
    oauth_scope: only(),
    replication: only(undefined, 'false', 'off', 'no', '0'),
    require_auth: only('PGREQUIREAUTH'),
    requirepeer: only('PGREQUIREPEER'),
    scram_client_key: only(),
    scram_server_key: only(),
    ssl_max_protocol_version: only('PGSSLMAXPROTOCOLVERSION', 'tlsv1.3'),
    ssl_min_protocol_version: only('PGSSLMINPROTOCOLVERSION', 'tlsv1.2'),
    sslcompression: only('PGSSLCOMPRESSION', '0'),
    sslcrl: only('PGSSLCRL'),
    sslcrldir: only('PGSSLCRLDIR'),
    sslkeylogfile: only(),
    sslnegotiation: only('PGSSLNEGOTIATION', 'postgres'),
    sslsni: only('PGSSLSNI', '1'),
    tcp_user_timeout: only(),
  }),
);

/** Variables that libpq turns into settings of the session, and that have no keyword. */
export const SESSION_VARIABLES = ['PGDATESTYLE', 'PGTZ', 'PGGEQO'];

/** What other drivers call a keyword. */
const OTHER_NAMES = new Map(
  Object.entries({
    database: 'dbname',
    db: 'dbname',
    server: 'host',
    username: 'user',
    uid: 'user',
    pwd: 'password',
    ssl: 'sslmode',
  }),
);

export function isHonoured(keyword: string, value: string): boolean {
  const honoured = KEYWORDS.get(keyword)?.honoured ?? [];
  return value === '' || honoured === true || honoured.includes(value.trim().toLowerCase());
}

/** The keyword that an unknown one was probably meant to be. */
export function likelyKeyword(unknown: string): string | undefined {
  const typed = unknown.slice(0, 100).toLowerCase();
  const nearest = closest(typed, [...KEYWORDS.keys()]);
  return OTHER_NAMES.get(typed) ?? (distance(typed, nearest) <= Math.min(2, typed.length / 3) ? nearest : undefined);
}
