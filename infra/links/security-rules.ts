import { Stack, Token } from 'aws-cdk-lib';
import { CfnSecurityGroupEgress, CfnSecurityGroupIngress, type Connections, type ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import { digest } from '../../src/core/model/digest.ts';
import { type DatabaseServer, portOf } from './server.ts';

/** Lets `from` reach a server. A rule is named after its groups, so links share it, and a renamed link keeps it. */
export function openPort(
  link: Construct,
  from: Connections | undefined,
  to: DatabaseServer | undefined,
  description: string,
): void {
  if (!from || !to) return;
  for (const client of from.securityGroups) {
    for (const group of to.connections.securityGroups) {
      if (![Stack.of(group), Stack.of(link)].includes(Stack.of(client))) {
        addRulesBeside(link, client, group, to, description);
        continue;
      }
      // In the client's stack, which refers to the server's already.
      group.addIngressRule(client, portOf(to), description, true);
      // Connections.allowTo would warn of a rule that is not needed, and so fail a synthesis with --strict.
      if (!client.allowAllOutbound) client.addEgressRule(group, portOf(to), description);
    }
  }
}

/** Two servers' stacks must not come to refer to each other. The link's stack refers to both already, so the rules go there. */
function addRulesBeside(
  link: Construct,
  client: ISecurityGroup,
  group: ISecurityGroup,
  to: DatabaseServer,
  description: string,
): void {
  const stack = Stack.of(link);
  const rule = { ...portOf(to).toRuleJson(), description };
  // A port that CloudFormation fills in is known by its server.
  const portKey = Token.isUnresolved(rule.fromPort) ? to.node.addr : rule.fromPort;
  const id = `Replication${digest([client.node.addr, group.node.addr, portKey])}`;
  const ingress =
    stack.node.tryFindChild(`${id}Ingress`) ??
    new CfnSecurityGroupIngress(stack, `${id}Ingress`, {
      ...rule,
      groupId: group.securityGroupId,
      ...client.toIngressRuleConfig(),
    });
  link.node.addDependency(ingress);
  if (client.allowAllOutbound) return;
  const egress =
    stack.node.tryFindChild(`${id}Egress`) ??
    new CfnSecurityGroupEgress(stack, `${id}Egress`, { ...rule, groupId: client.securityGroupId, ...group.toEgressRuleConfig() });
  link.node.addDependency(egress);
}
