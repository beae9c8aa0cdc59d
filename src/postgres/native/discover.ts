import * as z from 'zod';
import { SUBSCRIBED_TABLES, subscriptions } from '../catalog/replication.ts';
import { type FoundSubscription, foundSubscriptionSchema } from '../found-subscription.ts';
import type { Session } from '../session.ts';

export async function findOnSubscriber(session: Session): Promise<FoundSubscription[]> {
  // Naming a column that the role may not read fails the whole statement, even inside CASE.
  const mayRead = await session.value(z.boolean(), "select has_column_privilege('pg_subscription', 'subconninfo', 'select')");
  return session.rows(
    foundSubscriptionSchema,
    `select 'native' as engine, s.subname as name, s.subslotname as "slotName", s.subpublications as publications,
            array(select 'publication ' || unnest(s.subpublications)) || ('slot ' || s.subslotname) as marks,
            (select count(*)::int from ${SUBSCRIBED_TABLES} r where r.srsubid = s.oid) as "tableCount",
            ${mayRead ? 's.subconninfo' : 'null'} as connection
       from ${mayRead ? 'pg_subscription' : subscriptions(session)} s join pg_database d on d.oid = s.subdbid
      where d.datname = current_database()
      order by name`,
  );
}

export function marksOnSource(session: Session): Promise<string[]> {
  return session.value(
    z.array(z.string()),
    `select array(select 'slot ' || slot_name from pg_replication_slots where database = current_database()
      union all select 'publication ' || pubname from pg_publication)`,
  );
}
