import type { ReplorchClient } from '../../client/client.ts';
import type { Answer } from '../../client/shapes.ts';
import type { RequestChange } from './parts/change.tsx';

/** What every page is given. */
export interface Session {
  client: ReplorchClient;
  /** Changes after each change asked for here, and when the service is back: then everything is read again. */
  epoch: string;
  request: RequestChange;
  /** These only decide what is offered. The service judges each call. */
  isOperator: boolean;
  isAdmin: boolean;
}

/** What every part of a link's pages is given. */
export interface Subject extends Session {
  name: string;
  link: Answer<'link'>;
  /** The direction in which the page shows the link. A change is sent with it, so that the service can refuse a stale one. */
  from: Answer<'health'>['direction'];
}
