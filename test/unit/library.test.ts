import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { kubeconfig } from './connection/stage.js';

test.each([['deploy/web'], [['deploy/web']]])('rejects %j in place of options', async (targets) => {
  const cluster = connect(kubeconfig({ server: 'https://127.0.0.1:1' }));
  await expect(cluster.status(targets)).rejects.toThrow(/options must be an object/);
});
