import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { ReplorchClient } from '../../src/client/client.ts';
import { FINDING_CODES } from '../../src/core/model/finding.ts';
import { startInstallation } from '../cli/support/installation.ts';
import { startDaemon } from '../infra/support/daemon.ts';
import { until } from '../support/until.ts';
import { execute, findPrometheus, newFolder, startReceiver, WEBHOOK_SECRET } from './support.ts';

const bin = await findPrometheus();
const RULES = resolve('deploy/replorch-alerts.yml');
const { rules } = parse(readFileSync(RULES, 'utf8')).groups[0];
const dashboard = JSON.parse(readFileSync('deploy/grafana-dashboard.json', 'utf8'));

function promtool(args, input = '') {
  const running = execute(join(bin, 'promtool'), args);
  running.child.stdin.on('error', () => {}).end(input);
  return running;
}

/** By alert: series with a sample a minute, which are well for ten minutes and then ill. */
const ILLNESSES = {
  ReplorchDown: { 'up{job="replorch"}': '1x10 0x30' },
  ReplorchLinkStalled: { 'replorch_link_status{link="a",status="stalled"}': '0 1 0x8 1x30' },
  ReplorchLinkDegraded: { 'replorch_link_status{link="a",status="degraded"}': '0 1x4 0x4 1x30' },
  ReplorchWalRetained: { 'replorch_link_finding_active{link="a",code="wal-retained"}': '_x11 1x30' },
  ReplorchLinkReleased: { 'replorch_link_finding_active{link="a",code="released-at-limit"}': '_x11 1x30' },
  ReplorchRowsDiffer: { 'replorch_link_finding_active{link="a",code="data-differs"}': '_x11 1x30' },
  ReplorchLinkNotChecked: {
    'replorch_link_last_check_timestamp_seconds{link="a"}': '0+60x10 600x30',
    replorch_check_interval_seconds: '5x40',
  },
  ReplorchWebhooksWaiting: { replorch_webhooks_waiting: '0 1 0x8 1x30' },
};

test.runIf(bin)('each rule fires alone for its own illness, and not for a blip', async (context) => {
  expect(rules.map(({ alert }) => alert).toSorted()).toEqual(Object.keys(ILLNESSES).toSorted());
  const firing = (range) => `count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[${range}]))`;
  const tests = Object.entries(ILLNESSES).map(([alert, ill]) => ({
    interval: '1m',
    input_series: Object.entries({ 'up{job="replorch"}': '1x40', ...ill }).map(([series, values]) => ({ series, values })),
    promql_expr_test: [
      { expr: firing('10m'), eval_time: '10m', exp_samples: [] },
      { expr: firing('30m'), eval_time: '30m', exp_samples: [{ labels: `{alertname="${alert}"}`, value: 1 }] },
    ],
  }));
  const file = join(newFolder(context), 'tests.yml');
  writeFileSync(file, stringify({ rule_files: [RULES], tests }));
  expect((await promtool(['test', 'rules', file])).stdout).toContain('SUCCESS');
  const codes = rules.flatMap(({ expr }) => /code=~?"(.*?)"/.exec(expr)?.[1].split('|') ?? []);
  expect(FINDING_CODES).toEqual(expect.arrayContaining(codes));
});

test.runIf(bin)('a stall reaches Prometheus, its dashboard and a webhook, and the events name who healed it', async (context) => {
  const folder = newFolder(context);
  const receiver = await startReceiver(context);
  const site = await startInstallation({ REPLORCH_WEBHOOK: `${receiver.url}/hook`, REPLORCH_WEBHOOK_SECRET: WEBHOOK_SECRET });
  context.onTestFinished(() => site.destroy());
  const { stdout: token } = await site.replorch('tokens', 'create', 'prometheus', '--role', 'viewer');
  writeFileSync(join(folder, 'replorch-token'), token);
  copyFileSync(RULES, join(folder, 'replorch-alerts.yml'));
  const shipped = readFileSync('deploy/prometheus.yml', 'utf8');
  const configuration = join(folder, 'prometheus.yml');
  writeFileSync(configuration, shipped);
  await promtool(['check', 'config', configuration]);
  // This Prometheus is quicker, and talks to the test's service alone.
  const ours = parse(shipped.replace('127.0.0.1:8080', new URL(site.url).host).replaceAll('15s', '1s'));
  writeFileSync(configuration, stringify({ ...ours, alerting: undefined }));
  const flags = [`--config.file=${configuration}`, `--storage.tsdb.path=${folder}/data`];
  const prometheus = await startDaemon(
    join(bin, 'prometheus'),
    (port) => [...flags, `--web.listen-address=127.0.0.1:${port}`],
    '/-/ready',
  );
  context.onTestFinished(() => prometheus.stop());
  const ask = async (query) => {
    const answer = await (await fetch(`${prometheus.url}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    expect(answer, query).toMatchObject({ status: 'success' });
    return answer.data.result;
  };
  const scrape = (bearer) => fetch(`${site.url}/metrics`, { headers: { authorization: `Bearer ${bearer}` } });

  const { source } = await site.link('orders');
  await source.sql('alter table orders add note text', "insert into orders values (101, 1, 'new')");
  await until('the alert', async () => (await ask('ALERTS{alertname="ReplorchLinkStalled",link="orders"}')).length > 0);
  await promtool(['check', 'metrics'], await (await scrape(token.trim())).text());
  const [, variable] = dashboard.templating.list;
  const queries = dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replace('$link', variable.allValue)));
  const named = [variable.query, ...rules.map(({ expr }) => expr)].flatMap((expr) => expr.match(/replorch_\w+/g) ?? []);
  for (const query of [...queries, ...named]) expect(await ask(query), query).not.toEqual([]);

  const stall = await until('the webhook', () => receiver.taken.find(({ to }) => to === 'stalled'));
  expect(stall).toMatchObject({ type: 'status-changed', link: 'orders', text: expect.stringContaining('note') });
  expect(stall.headers['webhook-signature']).toMatch(/^v1,/);
  const ann = new ReplorchClient({ url: site.url, token: (await site.client.createToken('ann', 'operator')).token });
  await ann.heal('orders', { planId: (await ann.plan('orders')).planId });
  await until('the all-clear', () => receiver.taken.at(-1).to === 'healthy');
  expect((await ann.events('orders')).events).toContainEqual(expect.objectContaining({ type: 'action', by: 'ann' }));

  await site.client.delete('orders');
  expect(await (await scrape(token.trim())).text()).not.toContain('link="orders"');
  expect((await site.replorch('tokens', 'list')).stdout).toMatch(/^ann +operator .*\nprometheus +viewer /m);
  await site.replorch('tokens', 'revoke', 'prometheus');
  expect((await scrape(token.trim())).status).toBe(401);
});
