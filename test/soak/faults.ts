import { setTimeout as sleep } from 'node:timers/promises';
import { openedText } from '../support/opened-text.ts';
import { until } from '../support/until.ts';
import { awsError } from './cloud.ts';

const WATCH_MS = 8000;
const TAKE_OVER_MS = 60_000;

const writesLink = ({ operation, input }) => operation === 'PutItem' && input.Item.pk.S === 'links';
/** A holder stores its intent just before it runs a statement. */
const isAboutToAct = (call) => writesLink(call) && /\Wintents\W+action\W/.test(openedText(call.input));

/** Runs `work` with `meddle` between the functions and AWS. */
async function meddling({ meddlers }, meddle, work) {
  meddlers.add(meddle);
  try {
    return await work();
  } finally {
    meddlers.delete(meddle);
  }
}

/** Strikes an instance between a write of its to the registry and the answer. Returns that call, if one came in time. */
function ambush(soak, isTarget, strike) {
  let struck;
  const meddle = async (call, answer) => {
    const answered = await answer();
    const instance = soak.deployment.instances.find(({ name, isReady }) => name === call.caller && isReady);
    if (!struck && instance && answered?.status === 200 && isTarget(call)) {
      struck = { call, instance };
      await strike(instance);
    }
    return answered;
  };
  return meddling(soak, meddle, () => until('a write', () => struck, WATCH_MS).catch(() => undefined));
}

/** Spoils about half of the registry's answers for a while. Returns whether any call met it. */
async function spoilRegistry(soak, dice, spoil) {
  let spoiled = 0;
  // Not the seeded dice, whose sequence must not depend on how many calls happen to come.
  const meddle = (call, answer) => (call.service === 'dynamodb' && Math.random() < 0.6 && ++spoiled ? spoil(answer) : answer());
  await meddling(soak, meddle, () => sleep(3000 + dice.below(4000)));
  return spoiled > 0;
}

async function crash(soak, dice, side) {
  const downMs = dice.below(3000);
  await soak.exclusively(side, async () => {
    await soak.servers[side].stop('immediate');
    await sleep(downMs);
    await soak.servers[side].start();
  });
}

/** Each injects one fault, and ends when it is over. One that found nothing to strike returns false, and is not counted. */
export const FAULTS = {
  async 'frozen lease holder'(soak) {
    const struck = await ambush(soak, isAboutToAct, (instance) => instance.freeze());
    if (!struck) return false;
    const { call, instance } = struck;
    let isTakenOver = false;
    const watch = async (later, answer) => {
      const answered = await answer();
      const isRival = later.caller !== call.caller && writesLink(later) && later.input.Item.sk.S === call.input.Item.sk.S;
      isTakenOver ||= isRival && answered?.status === 200;
      return answered;
    };
    try {
      await meddling(soak, watch, () => until('another instance to take the lease over', () => isTakenOver, TAKE_OVER_MS));
    } finally {
      instance.thaw();
    }
  },

  async 'kill -9 of a function'(soak, dice) {
    const struck = await ambush(soak, dice.below(3) > 0 ? isAboutToAct : () => true, (instance) => instance.kill());
    if (!struck) return false;
    await struck.instance.start();
  },

  'kill -9 of serve': ({ served }) => served.restart(),
  'crash of the source': (soak, dice) => crash(soak, dice, 'source'),
  'crash of the subscriber': (soak, dice) => crash(soak, dice, 'subscriber'),

  async 'cut connections'({ wires }, dice) {
    const wire = dice.pick(Object.values(wires));
    for (let cuts = 1 + dice.below(8); cuts > 0; cuts--) {
      wire.cut();
      await sleep(dice.below(600));
    }
  },

  async 'frozen connections'({ wires }, dice) {
    const wire = dice.pick(Object.values(wires));
    wire.freeze();
    await sleep(2000 + dice.below(13_000));
    wire.thaw();
  },

  async rotation(soak, dice) {
    const [link, side, announce] = [dice.pick(soak.links), dice.pick(['source', 'source', 'subscriber']), dice.below(3) > 0];
    await soak.exclusively(side, () => link.rotate(side, announce));
  },

  async 'duplicate and late messages'({ deployment }, dice) {
    const [usual, lateMs] = [deployment.deliveries, 5000 + dice.below(20_000)];
    let repeated = 0;
    deployment.deliveries = () => ++repeated && [0, 0, lateMs];
    await sleep(5000);
    deployment.deliveries = usual;
    return repeated > 0;
  },

  'registry errors': (soak, dice) => spoilRegistry(soak, dice, () => awsError(500, 'InternalServerError')),
  'registry throttling': (soak, dice) => spoilRegistry(soak, dice, () => awsError(400, 'ThrottlingException')),
  'lost registry answers': (soak, dice) => spoilRegistry(soak, dice, (answer) => answer().then(() => undefined)),
};
