import { defineConfig } from 'vitest/config';

const SERIAL = 'test/cluster/**/*.serial.test.ts';

const onCluster = { globalSetup: 'test/support/global-setup.ts', testTimeout: 180_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    allowOnly: !process.env.CI,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      {
        test: {
          ...onCluster,
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          exclude: [SERIAL],
          // These tests mostly wait: two files at a time, four tests of each.
          maxWorkers: 2,
          maxConcurrency: 4,
          // `sequence.concurrent` cannot be set for one project, so the fixture reads this.
          provide: { concurrent: true },
          sequence: { groupOrder: 1 },
        },
      },
      // The long runs of a driver, with the number of files at a time.
      ...Object.entries({ infinispan: 2, postgres: 1 }).map(([name, maxWorkers], i) => ({
        test: {
          ...onCluster,
          name,
          include: [`test/${name}/*.test.ts`],
          maxWorkers,
          // Against a hang only. Two files of JVMs keep two cores busy, and on slow ones a test takes over ten minutes.
          testTimeout: 1_500_000,
          sequence: { groupOrder: 3 + i },
        },
      })),
      {
        // For tests that change the whole cluster, with a Node or a webhook.
        test: { ...onCluster, name: 'cluster-serial', include: [SERIAL], maxWorkers: 1, sequence: { groupOrder: 2 } },
      },
    ],
  },
});
