import { expect, test } from 'vitest';
import { PAGES, shellLinesOf } from '../support/manual/pages.js';
import { linesOf, play } from '../support/manual/play.js';
import { POSTGRES_SCENE, SCENES } from '../support/manual/scenes.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

/** The lines that no scene plays, by the reason. */
const NOT_PLAYED = {
  'the addresses are made up; helm/charts.test.ts has a repository and a registry on loopback': [
    'rollwright deploy --chart oci://registry.example.com/charts/shop --chart-version 1.4.0 --release shop',
    'rollwright deploy --chart shop --repo https://charts.example.com --release shop --dry-run',
  ],
  "Bitnami's charts are not in this repository; upgrade/groups.test.ts has one of the same shape": [
    'helm install db ./postgresql --set image.tag=16.14 --set architecture=replication',
    'rollwright upgrade start statefulset/cache-redis-master --driver redis --chart bitnami/redis --reuse-values --set image.tag=8.6.2',
    'rollwright upgrade commit cache-redis-master --keep-name --delete-volumes',
  ],
  'they need a Prometheus or a gateway, which canary/metrics.test.ts and canary/route.test.ts start': [
    `rollwright deploy -f k8s/ --steps 1,50% --hold 5m --prometheus monitoring/prometheus:9090 --check-metric 'sum(rate(http_requests_total{pod=~"$pods",code=~"5.."}[1m])) / sum(rate(http_requests_total{pod=~"$pods"}[1m])) < 0.01'`,
    'rollwright deploy -f k8s/ --steps 10%,50% --hold 5m --route httproute/web',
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
