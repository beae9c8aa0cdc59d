import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { hasEnded, type Job, jobOrderSchema, type OrderedJob, type TableWork, tableWorkSchema } from '../core/model/job.ts';
import type { JobStore, LaneLease } from '../supervisor/ports/job-store.ts';
import type { RegistryTable } from '../supervisor/ports/registry-table.ts';
import { type Documents, documentSchema } from './documents.ts';
import { daysFromNow, partitionOf } from './items.ts';
import { heldBy, type LeaseTerms } from './lease-terms.ts';

const JOB_DAYS = 30;
const MOST_TABLES_CACHED = 20_000;
const CACHED_MS = 90_000;

/** A job is one item for what was ordered and one for each table, so that lanes never write to the same item. */
export class TableJobStore implements JobStore {
  readonly #table: RegistryTable;
  readonly #documents: Documents;
  readonly #terms: LeaseTerms;
  /** Work that has ended stays so. Were it read again by every check, the time of a job would grow as the square of its tables. */
  readonly #ended = new LRUCache<string, TableWork[]>({
    maxSize: MOST_TABLES_CACHED,
    sizeCalculation: (works) => works.length + 1,
    ttl: CACHED_MS,
    ttlAutopurge: true,
    // A lane that froze can wake and put unfinished work back, and in time every process must see that.
    noUpdateTTL: true,
  });

  constructor(table: RegistryTable, documents: Documents, terms: LeaseTerms) {
    this.#table = table;
    this.#documents = documents;
    this.#terms = terms;
  }

  async put(linkId: string, job: OrderedJob): Promise<void> {
    const pk = partitionOf(linkId);
    const order = await this.#documents.write(pk, jobOrderSchema.parse(job), { expiresAt: daysFromNow(JOB_DAYS + 7) });
    await this.#table.put({ pk, sk: `job#${job.id}`, order, expiresAt: daysFromNow(JOB_DAYS) });
  }

  async get(linkId: string, jobId: string): Promise<Job | undefined> {
    const [pk, prefix] = [partitionOf(linkId), `work#${jobId}#`];
    const ended = this.#ended.get(pk + prefix) ?? [];
    const last = ended.at(-1);
    const [order, items] = await Promise.all([
      this.getOrder(linkId, jobId),
      this.#table.query(pk, { prefix, after: last && prefix + last.oid }),
    ]);
    if (!order) return undefined;
    const works = [...ended, ...items.map(({ work }) => tableWorkSchema.parse(JSON.parse(z.string().parse(work))))];
    this.#ended.set(pk + prefix, endedFromTheStart(order, works));
    return { ...order, work: new Map(works.map((work) => [work.oid, work])) };
  }

  async getOrder(linkId: string, jobId: string): Promise<OrderedJob | undefined> {
    const pk = partitionOf(linkId);
    const item = await this.#table.get({ pk, sk: `job#${jobId}` });
    return item && this.#documents.read(pk, documentSchema.parse(item.order), jobOrderSchema);
  }

  async recent(linkId: string, limit: number): Promise<string[]> {
    const items = await this.#table.query(partitionOf(linkId), { prefix: 'job#', descending: true, limit });
    return items.map(({ sk }) => sk.slice('job#'.length));
  }

  async saveWork(linkId: string, jobId: string, work: TableWork): Promise<void> {
    const key = { pk: partitionOf(linkId), sk: `work#${jobId}#${work.oid}` };
    await this.#table.put({ ...key, work: JSON.stringify(work), expiresAt: daysFromNow(JOB_DAYS + 7) });
  }

  async acquireLane(linkId: string, lane: number, until: number): Promise<LaneLease | undefined> {
    const item = { pk: partitionOf(linkId), sk: `lane#${lane}`, expiresAt: daysFromNow(1) };
    const offer = this.#terms.offer(until);
    const isFree = [{ pk: { exists: false } }, ...this.#terms.free(offer)];
    if (!(await this.#table.put({ ...item, ...offer }, isFree))) return undefined;
    return {
      extend: (later) => this.#table.put({ ...item, ...offer, leaseUntil: this.#terms.offer(later).leaseUntil }, heldBy(offer)),
      release: () => this.#terms.letGo(offer, () => this.#table.delete({ pk: item.pk, sk: item.sk }, heldBy(offer))),
    };
  }
}

/** `works` are in the order of their keys. This is as many of them as leave no table of the job out, and have ended. */
function endedFromTheStart({ tables }: OrderedJob, works: TableWork[]): TableWork[] {
  const keys = tables.map(({ oid }) => String(oid)).sort();
  const gap = works.findIndex((work, place) => String(work.oid) !== keys[place] || !hasEnded(work));
  return gap < 0 ? works : works.slice(0, gap);
}
