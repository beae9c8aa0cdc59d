import { setTimeout as sleep } from 'node:timers/promises';
import type { CdkCustomResourceEvent, CdkCustomResourceResponse, Context } from 'aws-lambda';
import { ApiError } from '../src/client/api-error.ts';
import { ReplorchClient } from '../src/client/client.ts';
import { signedFetch } from '../src/client/signed-fetch.ts';
import { Failure } from '../src/supervisor/failure.ts';
import { LinkResource } from './link-resource/lifecycle.ts';
import { propertiesSchema } from './link-resource/properties.ts';
import { asReason, explanationOf } from './link-resource/reason.ts';
import { commonServices } from './wiring/common-services.ts';
import { linkEnvironment, readEnvironment } from './wiring/environment.ts';

/** One more try must fit: up to three calls, of 30 s each at most. */
const LAST_TRY_MS = 100_000;
const LONGEST_WAIT_MS = 10_000;

/** The custom resource of `addLink`, behind the CDK's provider framework. It does not wait for the first copy. */
export function createHandler(): (event: CdkCustomResourceEvent, context: Context) => Promise<CdkCustomResourceResponse> {
  const env = readEnvironment(linkEnvironment);
  const { declared, log } = commonServices(env);
  const client = new ReplorchClient({ url: env.REPLORCH_URL, fetch: signedFetch({ region: env.AWS_REGION }) });

  const answer = async (event: CdkCustomResourceEvent, context: Context): Promise<string> => {
    const read = propertiesSchema.parse;
    const id =
      event.RequestType === 'Create'
        ? `${read(event.ResourceProperties).Spec.name}/${event.RequestId}`
        : event.PhysicalResourceId;
    const resource = new LinkResource(client, declared, id);
    const work = (): Promise<void> => {
      if (event.RequestType === 'Delete') return resource.delete();
      const wanted = read(event.ResourceProperties);
      if (event.RequestType === 'Create') return resource.create(wanted);
      // The rollback of a malformed spec has that as its old properties, and nothing to undo.
      return resource.update(wanted, propertiesSchema.safeParse(event.OldResourceProperties).data ?? wanted);
    };
    try {
      await patiently(context, work);
    } catch (error) {
      // The CDK's framework does not pass on the Delete that follows a failed Create, and a slot must not stay behind.
      if (event.RequestType === 'Create')
        await resource.undoCreate().catch((cause: unknown) => {
          throw new Error(
            `${explanationOf(error)} The link may exist all the same, since ${explanationOf(cause)} Look with: replorch list`,
          );
        });
      throw error;
    }
    return id;
  };

  return async (event, context) => {
    try {
      return { PhysicalResourceId: await answer(event, context) };
    } catch (error) {
      const explanation = explanationOf(error);
      log.error(explanation, { request: event.RequestType, resource: event.LogicalResourceId });
      // The framework would add the stack to the reason.
      throw Object.assign(new Error(asReason(explanation, context.logGroupName)), { stack: '' });
    }
  };
}

/** New routes and IAM policies take some seconds to hold everywhere, and a check may have the link's lease. */
async function patiently(context: Context, work: () => Promise<void>): Promise<void> {
  for (let wait = 500; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    try {
      return await work();
    } catch (error) {
      const mayPass =
        error instanceof ApiError
          ? error.transient || ['forbidden', 'not-the-api', 'busy'].includes(error.code)
          : error instanceof Failure;
      if (!mayPass || context.getRemainingTimeInMillis() < LAST_TRY_MS) throw error;
      await sleep(wait);
    }
  }
}
