import type { JSX } from 'preact';
import { formatLocation, isSick, isStale, sickestFirst, sideWithWrites, tally } from '../../../client/wording/condition.ts';
import { counted, formatAge, formatBytes, formatNumber } from '../../../client/wording/quantities.ts';
import type { LinkSummary } from '../../../core/model/link.ts';
import { linkAddress } from '../address.ts';
import { useKept } from '../kept.ts';
import { Badge, STATUS_TONE, StatusBadge } from '../parts/badge.tsx';
import { Loaded, Panel, useIsStale } from '../parts/panel.tsx';
import type { Session } from '../session.ts';
import { usePolled } from '../use-polled.ts';
import { Topology } from './topology.tsx';

const POLL_MS = 3000;
/** The sickest come first, and the filter finds the rest. */
const MOST_SHOWN = 100;
const FEW_ENOUGH_TO_SCAN = 8;

export function FleetPage({ client, epoch, isAdmin }: Session): JSX.Element {
  const fleet = usePolled(async () => sickestFirst(await client.listAll()), POLL_MS, [client, epoch]);
  return (
    <>
      {!fleet.data && <h1>Links</h1>}
      <Loaded from={fleet}>
        {(links) => (links.length === 0 ? <NoLinks isAdmin={isAdmin} /> : <Fleet links={links} isAdmin={isAdmin} />)}
      </Loaded>
    </>
  );
}

function Fleet({ links, isAdmin }: { links: LinkSummary[]; isAdmin: boolean }): JSX.Element {
  const isUnknown = useIsStale();
  const [filter = '', setFilter] = useKept<string>('fleet filter');
  const words = (link: LinkSummary): string =>
    [link.name, link.status, ...link.findingCodes, formatLocation(link.source), formatLocation(link.subscriber)].join(' ');
  const matching = links.filter((link) => words(link).toLowerCase().includes(filter.trim().toLowerCase()));
  const shown = matching.slice(0, MOST_SHOWN);
  const search = (links.length > FEW_ENOUGH_TO_SCAN || filter !== '') && (
    <input
      type="search"
      aria-label="Filter the links"
      placeholder="Name, host, status or finding"
      value={filter}
      onInput={(event) => setFilter(event.currentTarget.value)}
    />
  );
  return (
    <>
      <div class="heading">
        <h1>{isUnknown ? 'How the links are now is not known' : headline(links)}</h1>
        <p class="badges">
          {tally(links).map(({ status, count }) => (
            <Badge key={status} tone={STATUS_TONE[status]}>{`${formatNumber(count)} ${status}`}</Badge>
          ))}
        </p>
        {isAdmin && <NewLink />}
      </div>
      <Panel title="Links" tools={search}>
        {shown.length === 0 ? <p class="muted">No link matches the filter.</p> : <LinkTable links={shown} fleet={links} />}
        {matching.length > shown.length && (
          <p class="muted">
            These are the first {MOST_SHOWN} of {formatNumber(matching.length)}. Filter to find another.
          </p>
        )}
      </Panel>
      {shown.length > 0 && (
        <Panel title="Topology">
          <Topology links={shown} />
        </Panel>
      )}
    </>
  );
}

function headline(links: LinkSummary[]): string {
  const sick = links.filter(({ status }) => isSick(status)).length;
  const stale = links.filter((link) => isStale(link, Date.now())).length;
  if (sick > 0) return `${counted(sick, 'link')} ${sick === 1 ? 'needs' : 'need'} attention`;
  if (stale > 0) return `Checks have stopped for ${counted(stale, 'link')}`;
  return links.every(({ status }) => status === 'healthy') ? 'Every link is healthy' : 'No link is stalled or degraded';
}

function LinkTable({ links, fleet }: Record<'links' | 'fleet', LinkSummary[]>): JSX.Element {
  const now = Date.now();
  return (
    <table class="links">
      <thead>
        <tr>
          <th>Link</th>
          <th>Status</th>
          <th>Writes go to</th>
          <th>Findings</th>
          <th class="figure">Lag</th>
          <th class="figure">WAL retained</th>
          <th class="figure">Tables</th>
          <th class="figure">Checked</th>
        </tr>
      </thead>
      <tbody>
        {links.map((link) => (
          <tr key={link.name}>
            <th scope="row">
              <a href={linkAddress(link.name)}>{link.name}</a>
            </th>
            <td class="status">
              <StatusBadge status={link.status} />
            </td>
            <td class="writes" data-label="Writes go to">
              {whereWritesGo(link, fleet)}
            </td>
            <td class="codes">{link.findingCodes.join(', ')}</td>
            <td class="figure" data-label="Lag">
              {formatBytes(link.lagBytes)}
            </td>
            <td class="figure" data-label="WAL retained">
              {formatBytes(link.slotRetainedBytes)}
            </td>
            <td class="figure" data-label="Tables">
              {formatNumber(link.tableCount)}
            </td>
            <td class={isStale(link, now) ? 'figure toned warning' : 'figure muted'} data-label="Checked">
              {formatAge(link.checkedAt, now)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** In a chain, a link's source gets its writes from the link before it. */
function whereWritesGo(link: LinkSummary, fleet: LinkSummary[]): string {
  const side = sideWithWrites(link);
  if (!side) return 'neither, while a cutover moves them';
  const place = formatLocation(link[side]);
  const feeder =
    link[side] && fleet.find((other) => sideWithWrites(other) === 'source' && formatLocation(other.subscriber) === place);
  return feeder ? `${place}, fed by ${feeder.name}` : place;
}

function NewLink(): JSX.Element {
  return (
    <a class="button" href="#/new">
      New link
    </a>
  );
}

function NoLinks({ isAdmin }: { isAdmin: boolean }): JSX.Element {
  return (
    <div class="panel welcome">
      <h1>No links yet</h1>
      <p>A link keeps tables on a subscriber in step with a source.</p>
      {isAdmin ? <NewLink /> : <p>An admin can create one.</p>}
      <p class="muted">
        If replication already runs, <code>replorch discover</code> writes a file that adopts it. New links show here by
        themselves.
      </p>
    </div>
  );
}
