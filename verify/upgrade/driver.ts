import type { Driver, Side, SideObservation } from '../../src/upgrade/drivers/driver.js';
import { findings } from '../../src/upgrade/drivers/driver.js';
import type { UpgradeRecord } from '../../src/upgrade/resource/record.js';
import type { Effect } from '../../src/upgrade/step/types.js';
import type { Engine } from './engine.js';
import type { Request, Slot, State } from './state.js';
import { FOLLOWER_NAMES, NAMES } from './state.js';

/** A driver on the model's servers. `send` takes each request that it makes, and throws where that is to fail. */
export function driverOf(
  engine: Engine,
  state: State,
  record: UpgradeRecord,
  send: (request: Request) => void,
): Driver {
  const slotAt = ({ name }: Side): Slot => (name === NAMES[0] ? 0 : 1);
  const perform = async (effect: Effect['type'], side: Side) => {
    const { requests, found = {} } = engine.plan(effect, slotAt(side), state, record);
    requests.forEach(send);
    return findings(found);
  };
  const observe = (side: Side | undefined): SideObservation =>
    side && state.servers[slotAt(side)].isUp
      ? { view: engine.view(state, record, slotAt(side)) }
      : { reason: 'it is down' };
  return {
    containerOf: () => 'server',
    inspect: async () => ({
      ...findings(),
      port: 1,
      leader: 0,
      needsCleanup: engine.needsCleanup,
      clonesReplicas: state.isGroup && engine.clonesReplicas === true,
    }),
    replicaAddresses: async () => [`${FOLLOWER_NAMES[0]}-0`],
    observe: async ({ blue, green }) => ({ blue: observe(blue), green: observe(green) }),
    compare: async () => findings(),
    replicate: ({ to }) => perform('replicate', to),
    rehearse: ({ to }) => perform('rehearse', to),
    backfill: ({ to }) => perform('backfill', to),
    holdLogins: async ({ to }) => void (await perform('holdLogins', to)),
    fence: async ({ to }) => void (await perform('fence', to)),
    promote: async ({ to }) => void (await perform('promote', to)),
    seal: async (side) => void (await perform('seal', side)),
    open: async (side) => void (await perform('open', side)),
    cleanUp: async (side) => void (await perform('cleanUp', side)),
    async evict(side) {
      send({ type: 'evict', slot: slotAt(side) });
      return 0;
    },
    close() {},
  };
}
