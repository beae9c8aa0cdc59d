import { CfnDeletionPolicy, CfnResource, Lazy, Stack } from 'aws-cdk-lib';
import type { Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections } from 'aws-cdk-lib/aws-ec2';
import type { Provider } from 'aws-cdk-lib/custom-resources';
import { Construct, type IConstruct } from 'constructs';
import type { WrittenProperties } from '../../lambdas/link-resource/properties.ts';
import type { LinkMetric } from '../../src/aws/metrics.ts';
import { coversLogGroup } from '../../src/aws/rds-names.ts';
import { digest } from '../../src/core/model/digest.ts';
import { serviceMetric } from '../alarms.ts';
import type { LogFilters } from '../log-filters.ts';
import type { Options } from '../options.ts';
import type { LinkGrants } from './grants.ts';
import { type LinkProps, readLinkProps, type Side } from './props.ts';
import { openPort } from './security-rules.ts';

/** The parts of the service that a link builds on. */
export interface LinkHost {
  options: Options;
  provider: Provider;
  connections: Connections;
  grants: LinkGrants;
  logFilters: LogFilters;
  /** These must be there before the link is created, and until it is deleted. */
  parts: readonly IConstruct[];
}

/** A link that the stack creates, changes and deletes. `ReplOrchestrator.addLink` makes one. */
export class ReplicationLink extends Construct {
  readonly linkName: string;
  readonly #host: LinkHost;
  #hasMetrics = false;

  constructor(scope: Construct, id: string, props: LinkProps, host: LinkHost) {
    super(scope, id);
    const { spec, source, subscriber, removalPolicy } = readLinkProps(props);
    this.linkName = props.name;
    this.#host = host;

    const properties: WrittenProperties = {
      Spec: Stack.of(this).toJsonString(spec),
      LogGroups: [source.logGroup ?? [], subscriber.logGroup ?? []].flat(),
      TakeOver: String(props.takeOver ?? false),
      HasMetrics: Lazy.string({ produce: () => String(this.#hasMetrics) }),
      // RemovalPolicies.of() may set it later.
      Destroys: Lazy.string({ produce: () => String(resource.cfnOptions.deletionPolicy === CfnDeletionPolicy.DELETE) }),
    };
    const resource: CfnResource = new CfnResource(this, 'Resource', {
      type: 'Custom::ReplorchLink',
      properties: { ServiceToken: host.provider.serviceToken, ServiceTimeout: '600', ...properties },
    });
    resource.applyRemovalPolicy(removalPolicy);
    resource.node.addDependency(
      ...host.parts,
      ...host.connections.securityGroups,
      ...this.#provideFor(source),
      ...this.#provideFor(subscriber),
    );

    if (props.openSecurityGroups ?? true) {
      openPort(this, host.connections, source.server, 'repl-orchestrator');
      openPort(this, host.connections, subscriber.server, 'repl-orchestrator');
      openPort(this, subscriber.server?.connections, source.server, 'Logical replication');
      if (props.openWayBack) openPort(this, source.server?.connections, subscriber.server, 'Logical replication');
    }
  }

  /** One of the link's own metrics. CloudWatch bills each, so they are published only once the app asks for one. */
  metric(metricName: LinkMetric, props: MetricOptions = {}): Metric {
    this.#hasMetrics = true;
    return serviceMetric(this.#host.options, metricName, this.linkName).with(props).attachTo(this);
  }

  /** How much of the source's WAL the subscriber has yet to confirm. */
  metricLagBytes(props?: MetricOptions): Metric {
    return this.metric('LagBytes', props);
  }

  /** How much WAL the link's slot holds on the source. */
  metricRetainedBytes(props?: MetricOptions): Metric {
    return this.metric('RetainedBytes', props);
  }

  /** 1 while rows do not flow. */
  metricStalled(props?: MetricOptions): Metric {
    return this.metric('Stalled', props);
  }

  /** 1 while the subscriber's structure does not fit the source's. */
  metricDrifted(props?: MetricOptions): Metric {
    return this.metric('Drifted', props);
  }

  /** 1 while the subscriber's rows differ from the source's, or may. */
  metricSuspectData(props?: MetricOptions): Metric {
    return this.metric('SuspectData', props);
  }

  /** Returns what the link has to wait for. A cluster answers only once its instances are up, and rules are their group's children. */
  #provideFor({ server, secrets, logGroup }: Side): IConstruct[] {
    const { options, grants, logFilters } = this.#host;
    for (const secret of secrets) grants.readSecret(secret);
    const needed = [...secrets, ...(server ? [server, ...server.connections.securityGroups] : [])];
    if (!logGroup) return needed;
    const key = server?.node.addr ?? digest(Stack.of(this).resolve(logGroup));
    if (!options.logGroups.some((listed) => coversLogGroup(listed, logGroup))) grants.searchLog(logGroup, key);
    const filter = logFilters.subscribe(logGroup, key);
    // RDS makes the group when the server first writes to it.
    if (server) filter.node.addDependency(server);
    return [...needed, filter];
  }
}
