import { expect, test } from 'vitest';
import { withinDeadline } from '../../../src/rollout/deadline.js';
import { Follower } from '../../../src/rollout/follow/follower.js';
import { memoryCluster } from '../../fakes/memory-cluster.js';

test('a hold ends on time, between whichever two readings of the clock its end falls', async () => {
  for (let holdUntil = 1; holdUntil <= 30; holdUntil++) {
    const run = { ...memoryCluster().run, deadline: 60_000 };
    let readings = 0;
    const hasEnded = await withinDeadline(run, (client) => {
      client.now = () => readings++;
      return new Follower(run, [], { holdUntil }).wait(client);
    });
    expect(hasEnded, `a hold until ${holdUntil}`).toBe(true);
  }
});
