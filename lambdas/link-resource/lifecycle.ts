import { isDeepStrictEqual } from 'node:util';
import type { Declaration, DeclaredLinks } from '../../src/aws/declared-links.ts';
import { changesOf } from '../../src/cli/links-file/difference.ts';
import { ApiError } from '../../src/client/api-error.ts';
import type { ReplorchClient } from '../../src/client/client.ts';
import type { Answer } from '../../src/client/shapes.ts';
import { digest } from '../../src/core/model/digest.ts';
import { linkPatchSchema } from '../../src/core/model/spec.ts';
import type { Properties } from './properties.ts';

// A renamed construct is a Create of the new resource and then a Delete: of the old one, or of the new one if the deployment
// rolls back. So only the resource that holds a link may delete it, and one that took the link over hands it back instead.

type StoredLink = Answer<'link'>;

/** One request of CloudFormation about one link. Each method may be called again after it failed. */
export class LinkResource {
  readonly #client: ReplorchClient;
  readonly #declared: DeclaredLinks;
  readonly #id: string;
  readonly #name: string;
  /** An earlier try sent the call that creates the link, and its answer may have been lost. */
  #mayHaveCreated = false;

  /** The physical id is the link's name, a slash and anything unique. */
  constructor(client: ReplorchClient, declared: DeclaredLinks, physicalId: string) {
    this.#client = client;
    this.#declared = declared;
    this.#id = physicalId;
    this.#name = physicalId.slice(0, physicalId.indexOf('/'));
  }

  async create(wanted: Properties): Promise<void> {
    const [link, earlier] = await this.#read();
    const isJustCreated = link && this.#mayHaveCreated && changesOf(link, wanted.Spec).length === 0;
    if (link && !isJustCreated) {
      this.#mayHaveCreated = false;
      return this.#takeOver(link, earlier, wanted);
    }
    if (!link) {
      // Preflight needs the link's hosts to be allowed.
      await this.#declared.put(this.#declaration(wanted));
      this.#mayHaveCreated = true;
      await this.#client.create(wanted.Spec).catch(async (error: unknown) => {
        if (error instanceof ApiError && !error.transient) {
          this.#mayHaveCreated = false;
          await this.#declared.delete(this.#name);
        }
        throw error;
      });
    }
    const { createdAt } = await this.#client.get(this.#name);
    await this.#declared.put({ ...this.#declaration(wanted), createdAt });
  }

  /** After `create` has failed for good: deletes the link, if this request has made it. */
  async undoCreate(): Promise<void> {
    if (!this.#mayHaveCreated) return;
    if (await this.#link()) await this.#client.delete(this.#name);
    await this.#declared.delete(this.#name);
  }

  /** A failed update is followed by one back to the old properties, and the stack is stuck if that fails too. */
  async update(wanted: Properties, before: Properties): Promise<void> {
    const name = this.#name;
    if (wanted.Spec.name !== name)
      throw new Error(`The link ${name} cannot be renamed. Put the name back, or add a second link.`);
    const [link, earlier = this.#declaration(before)] = await this.#read();
    const declaration = { ...this.#declaration(wanted), createdAt: earlier.createdAt };
    await this.#declared.put({ ...earlier, hosts: [...new Set([...earlier.hosts, ...declaration.hosts])] });
    if (link && link.createdAt === earlier.createdAt) await this.#change(link, wanted, before);
    else if (declaration.specDigest !== earlier.specDigest) {
      const remedy = link ? 'To take the new one of that name over, set takeOver and' : 'To create it again,';
      throw new Error(`The link ${name} that this stack had was deleted. ${remedy} give the construct another id.`);
    }
    await this.#declared.put(declaration);
  }

  async delete(): Promise<void> {
    const stored = await this.#declared.get(this.#name);
    if (!stored) return;
    const { takeover, ...declaration } = stored;
    if (takeover?.from?.holder === this.#id) return this.#declared.put(declaration);
    if (declaration.holder !== this.#id) return;
    if (takeover?.from) return this.#declared.put(takeover.from);
    const link = await this.#link();
    if (!takeover && link && link.createdAt === declaration.createdAt) await this.#client.delete(this.#name);
    await this.#declared.delete(this.#name);
  }

  /** What the template did not change stays as people have set it, and as the service has followed the source's renames. */
  async #change(link: StoredLink, { Spec: spec }: Properties, { Spec: before }: Properties): Promise<void> {
    const changes = changesOf(link, spec).filter(({ field }) => !isDeepStrictEqual(spec[field], before[field]));
    if (changes.length === 0) return;
    const fixed = changes.filter((change) => change.fixed).map(({ field }) => field);
    if (fixed.length > 0)
      throw new Error(`Fixed once ${spec.name} exists: ${fixed.join(', ')}. Put the old value back, or add a second link.`);
    await this.#client.update(spec.name, linkPatchSchema.parse(Object.fromEntries(changes.map(({ field, to }) => [field, to]))));
  }

  /** It changes nothing of the link, so that a rollback has nothing to undo. */
  async #takeOver(link: StoredLink, earlier: Declaration | undefined, wanted: Properties): Promise<void> {
    const name = this.#name;
    const own = earlier?.createdAt === link.createdAt ? earlier : undefined;
    if (own?.holder === this.#id) return;
    if (!own && !wanted.TakeOver)
      throw new Error(`A link named ${name} exists, and this stack did not create it. Choose another name, or set takeOver.`);
    const fields = changesOf(link, wanted.Spec).map(({ field }) => field);
    if (fields.length > 0) {
      const remedy = 'Deploy it as it is, and change it in the next deployment.';
      throw new Error(`The link ${name} exists, and differs from the construct in: ${fields.join(', ')}. ${remedy}`);
    }
    // Only the Delete of the old resource, or an Update, shows that a later Delete is no rollback's. A retained one gets none.
    if (wanted.Destroys && !own?.destroys)
      throw new Error(
        `The link ${name} exists. Deploy it with the default removalPolicy, and set DESTROY in the next deployment.`,
      );
    await this.#declared.put({ ...this.#declaration(wanted), createdAt: link.createdAt, takeover: { from: own } });
  }

  #declaration({ Spec: spec, LogGroups, HasMetrics, Destroys }: Properties): Declaration {
    const hosts = [spec.source?.host, spec.source?.hostFromSubscriber, spec.subscriber?.host, spec.subscriberFromSource?.host];
    return {
      name: this.#name,
      holder: this.#id,
      destroys: Destroys,
      specDigest: digest(spec),
      hosts: hosts.filter((host) => host !== undefined),
      logGroups: LogGroups,
      hasMetrics: HasMetrics,
    };
  }

  #read(): Promise<[StoredLink | undefined, Declaration | undefined]> {
    return Promise.all([this.#link(), this.#declared.get(this.#name)]);
  }

  #link(): Promise<StoredLink | undefined> {
    return this.#client.get(this.#name).catch((error: unknown) => {
      if (error instanceof ApiError && error.code === 'not-found') return undefined;
      throw error;
    });
  }
}
