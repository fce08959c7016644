// The shell lines of the manual, in an order in which they make sense, with what each page leads one to expect.
import { expect } from 'vitest';
import { writeChart } from '../deploy/charts.js';
import { toYaml } from '../files.js';
import { configMap, deployment, running, secret, service, statefulSet } from '../objects.js';
import { blocksOf } from './pages.js';
import type { Scene } from './play.js';

/** `status -A` also sees the workloads of other tests, which may be anything but well. */
const ANY_VERDICT = [0, 1, 3, 4];

const edge = (image: string, replicas: number) =>
  deployment('web', { image, replicas, metadata: { labels: { tier: 'edge' } } });

const rollouts: Scene = [
  async ({ cluster, files }) => {
    for (const [image, replicas] of [
      ['web:7', 0],
      ['web:3', 0],
      ['web:2', 0],
      ['web:1', 1],
    ] as const) {
      await cluster.settle(edge(image, replicas), statefulSet('db', { image, replicas }));
    }
    files.write('role.yaml', blocksOf('docs/rbac.md', 'yaml')[0]);
  },
  { shown: 'rollwright status deployment/web --timeout 5m', prints: /web revision 4 complete/ },
  { shown: 'rollwright status deploy/web sts/db', prints: /web revision 4 complete.*db revision 4 complete/s },
  { shown: 'rollwright status deploy/web --revision 4 --timeout 5m', prints: /web revision 4 complete/ },
  { shown: 'rollwright status -A --watch=false', prints: /statefulset\/db +complete/, exits: ANY_VERDICT },
  { shown: 'kubectl rollout status deploy/web -n shop --timeout=5m', prints: /successfully rolled out/ },
  { shown: 'rollwright status deploy/web -n shop --timeout=5m', prints: /web revision 4 complete/ },

  { shown: 'kubectl apply -n shop -f role.yaml', prints: /rollwright-status created/ },
  {
    shown: 'kubectl create rolebinding ci -n shop --role rollwright-status --serviceaccount shop:ci',
    prints: /ci created/,
  },
  ({ cluster, sh }) =>
    cluster.until('the role', () =>
      sh(`rollwright status deploy/web --as system:serviceaccount:${cluster.namespace}:ci`),
    ),

  { shown: 'rollwright pods statefulset/db', prints: /^db-0 +1\/1 +Running .* 4$/m },
  { shown: 'rollwright pods deployment/web -w', prints: /^web-\S+ +1\/1 +Running .* 4$/m, runsOn: true },
  { shown: 'rollwright history deployment/web', prints: /^3 .* web:2 .*\n4 .* current +web:1 /m },
  { shown: 'rollwright history deployment/web --revision 3', prints: /image: web:2/ },
  { shown: 'rollwright history deployment/web --diff', prints: /^-.*web:2\n\+.*web:1/m },

  { shown: 'rollwright restart deployment/web --wait', prints: /web revision 5 complete/ },
  { shown: 'rollwright history deployment/web --diff=2..5', prints: /^-.*web:3\n\+.*web:1/m },
  { shown: 'rollwright undo -l tier=edge --dry-run=server --json', prints: /"dryRun": true.*"toRevision": 4/s },
  { shown: 'rollwright undo deployment/web', prints: /undone to revision 4.*web revision 6 complete/s },
  { shown: 'rollwright undo statefulset/db --to-revision 3 --dry-run', prints: /would .* revision 3/ },
  ({ cluster }) => cluster.expectImages('db', ['web:1']),
  { shown: 'rollwright undo statefulset/db --to-revision 3', prints: /db revision 5 complete/ },
  ({ cluster }) => cluster.expectImages('db', ['web:2']),

  { shown: 'rollwright pause deployment/web', prints: /web paused/ },
  { shown: 'rollwright resume deployment/web --wait', prints: /web resumed.*revision 6 complete/s },
  { shown: 'rollwright restart deployment -l tier=edge', prints: /deployment\/web restarted/ },
];

const FIXED = `sed 's/web:1/web:2/' demo/shop.yaml | rollwright deploy -f -`;

const gettingStarted: Scene = [
  { shown: 'rollwright deploy -f demo/shop.yaml', prints: /release\/web is deployed as revision 1/ },
  { shown: 'rollwright pods release/web', prints: /(^web-\S+ +1\/1 +Running .* 1\n){3}/m },
  {
    shown: `sed 's/web:1/web:2/; s/DATABASE_URL:/DATABASE_URI:/' demo/shop.yaml | rollwright deploy -f -`,
    prints: /configmap\/settings restored.*CrashLoop.*DATABASE_URL is not set.*release\/web is rolled back/s,
    exits: [1],
  },
  { shown: 'rollwright status release/web', prints: /revision 1 of release\/web is complete/ },
  { shown: `${FIXED} --dry-run`, prints: /\+ +image: web:2.*would make 1 change/s },
  { shown: FIXED, prints: /release\/web is deployed as revision 3/ },
  { shown: 'rollwright undo release/web', prints: /release\/web went back to revision 1/ },
  { shown: 'rollwright history release/web', prints: /^1 .* current +web:1 .*\n2 .* failed .*\n3 .* undone /m },
  async ({ sh }) => expect(await sh('rollwright undo release/web')).toContain('nothing was changed'),
];

/** Puts a version of the application in k8s/. */
const release =
  (image: string): Scene[number] =>
  ({ files }) => {
    const container = running('touch healthz; httpd -p 8080 -h /data; trap exit TERM; sleep 3600 & wait');
    const objects = [configMap('settings', { image }), service('web'), deployment('web', { image, container })];
    files.write('k8s/shop.yaml', toYaml(objects));
  };

const deploys: Scene = [
  release('web:1'),
  { shown: 'rollwright deploy -f k8s/ --dry-run', prints: /\+ +image: web:1.*would make 3 changes/s },
  { shown: 'rollwright deploy -f k8s/', prints: /release\/web is deployed as revision 1/ },
  { shown: 'rollwright deploy -f k8s/ --timeout 10m', prints: /release\/web is unchanged/ },
  { shown: 'rollwright deploy -f k8s/ --release web --prune --dry-run', prints: /would make 0 changes/ },
  { shown: 'rollwright deploy -f k8s/ --release web --prune --timeout 10m', prints: /release\/web is unchanged/ },
  { shown: 'rollwright status -f k8s/ --json', prints: /"outcome": "complete".*"name": "web"/s },
  release('web:2'),
  { shown: 'rollwright deploy -f k8s/ --steps 1,50% --check-http 8080/healthz', prints: /holding.*as revision 2/s },
  release('web:3'),
  ({ files }) => files.write('smoke-test.sh', '#!/bin/sh\necho $ROLLWRIGHT_PODS >> checked\n', 0o700),
  {
    shown: 'rollwright deploy -f k8s/ --steps 1,50% --hold 2m --check-http 8080/healthz --check ./smoke-test.sh',
    prints: /holding.*as revision 3/s,
  },
  async ({ sh }) => expect(await sh('cat checked')).toMatch(/^web-canary-\S+\n(.*\n)*web-\S+ web-\S+\n$/),
  { shown: 'rollwright undo release/web', prints: /configmap\/settings restored/ },
  ({ cluster }) => cluster.expectImages('web', ['web:2', 'web:2']),
  { shown: 'rollwright undo release/web --to-revision 3', prints: /went back to revision 3/ },
  ({ cluster }) => cluster.expectImages('web', ['web:3', 'web:3']),
];

const steering: Scene = [
  release('web:1'),
  ({ sh }) => sh('rollwright deploy -f k8s/'),
  ...[
    ['web:2', 'rollwright abort release/web', 'web:1'],
    ['web:2', 'rollwright promote release/web', 'web:2'],
    ['web:3', 'rollwright promote release/web --full', 'web:3'],
  ].flatMap(
    ([image, shown, serving]): Scene => [
      release(image),
      {
        shown: 'rollwright deploy -f k8s/ --steps 1 --hold manual',
        prints: /waiting for: rollwright promote/,
        runsOn: true,
      },
      { shown: 'rollwright status release/web', prints: /step 1 of 1.*waiting for promote/, exits: [3] },
      { shown: 'rollwright pods release/web', prints: /^web-canary-/m },
      { shown, prints: /release\/web/ },
      ({ cluster }) => cluster.until('the end of the deploy', async () => (await cluster.list('leases')).length === 0),
      ({ cluster }) => cluster.expectImages('web', [serving, serving]),
    ],
  ),
];

/** Puts a version without pods in k8s/. */
const version =
  (n: number): Scene[number] =>
  ({ files }) => {
    const objects = [
      secret('db', { password: `password-${n}` }),
      deployment('web', { image: `web:${n}`, replicas: 0 }),
    ];
    files.write('k8s/shop.yaml', toYaml(objects));
  };

const onCall: Scene = [
  ...[1, 2, 3].flatMap((n): Scene => [version(n), ({ sh }) => sh('rollwright deploy -f k8s/')]),
  { shown: 'rollwright status -n shop --watch=false', prints: /web.*complete/ },
  { shown: 'rollwright releases -n shop', prints: /^release\/web +3 /m },
  { shown: 'rollwright releases -A', prints: / release\/web +3 /m },
  { shown: 'rollwright history release/web -n shop', prints: /^3 .* current +web:3 /m },
  { shown: 'rollwright history release/web -n shop --diff', prints: /^-.*web:2\n\+.*web:3/m },
  { shown: 'rollwright history release/web --revision 3 -o yaml', prints: /image: web:3/ },
  { shown: 'rollwright diff release/web -n shop', prints: /does not differ/ },
  version(4),
  { shown: 'rollwright diff -f k8s/', prints: /^-.*web:3\n\+.*web:4/m, exits: [1] },
  { shown: 'rollwright deploy -f k8s/ --if-revision 7', prints: /revision 3/, exits: [4] },
  { shown: 'rollwright pause release/web', prints: /paused/ },
  { shown: 'rollwright pause release/web -n shop', prints: /paused/ },
  { shown: 'rollwright resume release/web -n shop', prints: /resumed/ },
  { shown: 'rollwright undo release/web -n shop --dry-run', prints: /^ +-.*web:3\n +\+.*web:2/m },
  { shown: 'rollwright undo release/web --keep secret/db', prints: /went back to revision 2/ },
  async ({ cluster }) => expect(atob((await cluster.get('secrets', 'db')).data.password)).toBe('password-3'),
  ({ sh }) => sh('rollwright deploy -f k8s/'),
  { shown: 'rollwright undo release/web -n shop', prints: /went back to revision/ },
  ({ sh }) => sh('kubectl set image deployment/web app=web:9'),
  { shown: 'rollwright diff release/web', prints: /web:9/, exits: [1] },
  { shown: 'rollwright remove release/web --dry-run', prints: /would.*deployment\/web|deployment\/web.*would/s },
];

const CHART = 'rollwright deploy --chart ./chart --release shop';

const chart: Scene = [
  ({ files }) => {
    const web = deployment('web', { image: 'web:{{ .Values.image.tag }}', replicas: 0 });
    writeChart(files, { 'values.yaml': 'image: { tag: 1 }', 'templates/web.yaml': web }, 'chart');
    files.write('prod.yaml', 'image: { tag: 3 }');
  },
  { shown: CHART, prints: /release\/shop is deployed as revision 1/ },
  { shown: `${CHART} --values prod.yaml`, prints: /as revision 2/ },
  { shown: `${CHART} -n shop --values prod.yaml --set image.tag=2`, prints: /as revision 3/ },
  async ({ sh }) => expect(await sh('helm get manifest shop')).toContain('web:2'),
];

const START = 'rollwright upgrade start statefulset/cache --driver redis';

const cache: Scene[number] = { shown: 'rollwright deploy -f demo/cache.yaml', prints: /release\/cache is deployed/ };

const redis: Scene = [
  cache,
  { shown: `${START} --image redis:8.6.2 --dry-run`, prints: /create statefulset\/cache-1.*nothing was changed/s },
  { shown: `${START} --image redis:8.6.2`, prints: /is Switched: statefulset\/cache-1 serves/ },
  { shown: 'rollwright upgrade status cache', prints: /is Switched.*lag.*Rollback: keeps every write/s },
  { shown: 'rollwright upgrade rollback cache', prints: /is RolledBack: statefulset\/cache serves/ },

  ({ files }) => files.write('larger.yaml', blocksOf('docs/upgrade.md', 'yaml')[0]),
  { shown: `${START} --patch larger.yaml --until prepared`, prints: /is Prepared/ },
  { shown: 'rollwright upgrade switch cache', prints: /is Switched: statefulset\/cache-2 serves/ },
  { shown: 'rollwright upgrade commit cache > committed.yaml', prints: /is Committed: statefulset\/cache-2 serves/ },
  async ({ sh }) => expect(await sh('cat committed.yaml')).toMatch(/name: cache-2\n.*storage: 20Gi/s),
];

const operator: Scene = [
  cache,
  { shown: 'rollwright install --crd-only --apply', prints: /the cluster serves Upgrades/ },
  { shown: 'rollwright install --image registry.example.com/rollwright:1 > operator.yaml', prints: /^$/ },
  async ({ sh }) => expect(await sh('cat operator.yaml')).toContain('image: registry.example.com/rollwright:1'),
  { shown: 'rollwright operator -n shop', prints: /"msg":"started"/, runsOn: true },
  { shown: 'kubectl apply -f examples/upgrade.yaml', prints: /cache created/ },
  { shown: 'kubectl wait upgrade/cache --for=condition=Ready --timeout=10m', prints: /condition met/ },
  { shown: 'kubectl get upgrades -o wide', prints: /^cache +redis +Prepared +Prepared +cache +true/m },
  { shown: `kubectl patch upgrade/cache --type=merge -p '{"spec":{"state":"Switched"}}'`, prints: /patched/ },
  { shown: 'rollwright upgrade status cache', prints: /is Switched: statefulset\/cache-1 serves/ },
  { shown: 'kubectl events --for upgrade/cache', prints: /Provisioning.*Prepared/s },
  {
    shown: 'rollwright upgrade commit cache --keep-name --delete-volumes',
    prints: /is Committed: statefulset\/cache serves/,
  },
  ({ cluster }) => cluster.expectImages('cache', ['redis:8.6.2']),
  // The namespace cannot go while the operator's finalizer is there.
  ({ sh }) => sh('kubectl delete upgrade cache'),
];

const completion: Scene = Object.entries({
  bash: '~/.local/share/bash-completion/completions/rollwright',
  zsh: '~/.zfunc/_rollwright',
  fish: '~/.config/fish/completions/rollwright.fish',
}).flatMap(([shell, path]) => [
  ({ sh }) => sh(`mkdir -p $(dirname ${path})`),
  { shown: `rollwright completion ${shell} > ${path}`, prints: /^$/ },
  ({ sh }) => sh(`grep __complete ${path}`),
]);

export const SCENES = { gettingStarted, rollouts, deploys, steering, onCall, chart, redis, operator, completion };

const START_DB = 'rollwright upgrade start statefulset/db --driver postgres --image postgres:18.4';

/** Too long for `npm test`, so `npm run test:postgres` plays it. */
export const POSTGRES_SCENE: Scene = [
  { shown: 'rollwright deploy -f examples/postgres.yaml', prints: /release\/db is deployed/ },
  { shown: `${START_DB} --dry-run`, prints: /passed the preflight/ },
  { shown: START_DB, prints: /is Switched: statefulset\/db-1 serves/ },
  {
    shown: `kubectl exec -it db-0 -- env PGOPTIONS='-c session_preload_libraries=' psql -U postgres`,
    stdin: 'select 6 * 7;',
    prints: /^ +42$/m,
  },
  { shown: 'rollwright upgrade rollback db', prints: /is RolledBack: statefulset\/db serves/ },
  { shown: START_DB, prints: /is Switched: statefulset\/db-2 serves/ },
  {
    shown: 'rollwright upgrade commit db --keep-name --delete-volumes',
    prints: /is Committed: statefulset\/db serves/,
  },
  ({ cluster }) => cluster.expectImages('db', ['postgres:18.4']),
];
