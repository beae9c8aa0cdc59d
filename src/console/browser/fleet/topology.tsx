import type { JSX } from 'preact';
import { formatLocation } from '../../../client/wording/condition.ts';
import type { LinkSummary } from '../../../core/model/link.ts';
import { linkAddress } from '../address.ts';
import { STATUS_TONE } from '../parts/badge.tsx';
import { DatabaseIcon } from '../parts/servers.tsx';

type Side = 'source' | 'subscriber';

/** One database can have several addresses, and the identity sees through them. */
function keyOf(link: LinkSummary, side: Side): string {
  return link[`${side}Identity`] ?? (link[side] ? formatLocation(link[side]) : `${side} of ${link.name}`);
}

/** Each source with the links that leave it. A database that is on both ends of links says so, which shows chains and loops. */
export function Topology({ links }: { links: LinkSummary[] }): JSX.Element {
  const [leaving, arriving] = [groupBy(links, 'source'), groupBy(links, 'subscriber')];
  const mention = (verb: string, others: LinkSummary[] = []): string | undefined =>
    others.length === 0 ? undefined : `${verb} ${others.map(({ name }) => name).join(', ')}`;
  return (
    <ul class="topology">
      {[...leaving].map(([key, group]) => (
        <li key={key}>
          <Database location={group[0]?.source} note={mention('fed by', arriving.get(key))} />
          <ul>
            {group.map((link) => (
              <li key={link.name}>
                <span class={`edge ${STATUS_TONE[link.status]}`}>
                  <a href={linkAddress(link.name)}>
                    {link.name} <small>{link.status}</small>
                  </a>
                </span>
                <Database location={link.subscriber} note={mention('feeds', leaving.get(keyOf(link, 'subscriber')))} />
              </li>
            ))}
          </ul>
        </li>
      ))}
    </ul>
  );
}

function groupBy(links: LinkSummary[], side: Side): Map<string, LinkSummary[]> {
  const groups = new Map<string, LinkSummary[]>();
  for (const link of links) groups.set(keyOf(link, side), [...(groups.get(keyOf(link, side)) ?? []), link]);
  return groups;
}

function Database({ location, note }: { location: LinkSummary['source']; note: string | undefined }): JSX.Element {
  return (
    <div class="database">
      <DatabaseIcon />
      <div>
        <strong>{location?.database ?? 'not reached yet'}</strong>
        {location && <small>{`${location.host}:${location.port}`}</small>}
        {note && <small>{note}</small>}
      </div>
    </div>
  );
}
