import { expect, test } from 'vitest';
import { PAGES, shellLinesOf } from '../support/manual.js';
import { POSTGRES_SCENE, SCENES } from '../support/manual-scenes.js';
import { linesOf, play } from '../support/scenes.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

/** The lines that no scene plays, by the reason. */
const NOT_PLAYED = {
  'deploy/helm.test.ts takes it from the page, and gives the chart an image that the sandbox has': [
    'helm template shop ./chart --set-string password="$PASSWORD" | rollwright deploy -f -',
  ],
  'there is no Docker or registry; operator.serial.test.ts installs an image that the sandbox builds': [
    'docker build -t registry.example.com/rollwright:1 . && docker push registry.example.com/rollwright:1',
    'rollwright install --image registry.example.com/rollwright:1 --apply',
    'rollwright status deployment/rollwright-operator -n rollwright-system',
  ],
  'it takes four JVMs; test:infinispan upgrades the same example': [
    'rollwright deploy -f examples/infinispan.yaml',
    'rollwright upgrade start statefulset/grid --driver infinispan --image infinispan:16.0.7',
  ],
};

/** These install the package, or run the tests and their sandbox. A unit test finds each script that they name. */
const isForNpm = (line: string) => /^npm /.test(line) && !/[|&;] *(npx |kubectl )?rollwright /.test(line);

needsImages('redis:7.0.12', 'redis:8.6.2');

test('each shell line of the manual is played or excused, and no other line is', () => {
  const shown = PAGES.flatMap(shellLinesOf).filter((line) => !isForNpm(line));
  const played = [...Object.values(SCENES), POSTGRES_SCENE].flatMap(linesOf);
  expect(new Set([...played, ...Object.values(NOT_PLAYED).flat()])).toEqual(new Set(shown));
});

for (const [topic, scene] of Object.entries(SCENES)) play(`the manual's commands do as it says: ${topic}`, scene);
