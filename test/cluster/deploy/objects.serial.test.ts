import { expect } from 'vitest';
import { deploy } from '../../support/deploy/deploys.js';
import { test } from '../../support/fixture.js';
import { configMap, secret, service } from '../../support/objects.js';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const onlyIn = (namespace: string) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });

test("the deploy's own webhook is tried again for --grace, before the deploy fails", async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const name = `guard.${namespace}.example.com`;
  const webhook = {
    apiVersion: ADMISSION,
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name },
    webhooks: [
      {
        name,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds: 1,
        namespaceSelector: onlyIn(namespace),
        clientConfig: { service: { namespace, name: 'guard', port: 80 } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['podtemplates'] }],
      },
    ],
  };
  const template = { spec: { containers: [{ name: 'app', image: 'web:1' }] } };
  const guarded = { apiVersion: 'v1', kind: 'PodTemplate', metadata: { name: 'guarded' }, template };
  const file = files.manifest(service('guard'), webhook, guarded);
  const path = `/apis/${ADMISSION}/validatingwebhookconfigurations/${name}`;
  try {
    // In force beforehand, since the API server takes a moment to notice a webhook.
    await cluster.apply(webhook);
    await cluster.until('the webhook to bite', () =>
      cluster.kubectl(['create', '--dry-run=server', '-f', files.manifest(guarded)]).then(
        () => false,
        () => true,
      ),
    );
    const failed = await rollwright.ends('failed', deploy(file, '--grace', '2s'));
    expect([failed.rolledBack, failed.message]).toEqual([true, expect.stringMatching(/failed calling webhook/)]);
    expect(await cluster.get('services', 'guard')).toBeUndefined();

    const running = rollwright.start(deploy(file, '--grace', '8s', '--json'));
    await cluster.until('the Service', () => cluster.get('services', 'guard'));
    // To the deploy, a webhook that is ignored from now on is one that has come up.
    await cluster.request('PATCH', path, { webhooks: [{ ...webhook.webhooks[0], failurePolicy: 'Ignore' }] });
    expect((await running.finished).report.outcome).toBe('complete');
  } finally {
    await cluster.request('DELETE', path);
  }
});

test("a policy's refusal that quotes a Secret is redacted", async ({ cluster, files, rollwright, namespace }) => {
  const metadata = { name: namespace };
  const policy = {
    apiVersion: ADMISSION,
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: {
      matchConstraints: {
        namespaceSelector: onlyIn(namespace),
        resourceRules: [
          {
            apiGroups: [''],
            apiVersions: ['v1'],
            operations: ['CREATE'],
            resources: ['secrets'],
            resourceNames: ['login'],
          },
        ],
      },
      validations: [{ expression: 'false', messageExpression: '"too weak: " + string(object.data.password)' }],
    },
  };
  const binding = {
    apiVersion: ADMISSION,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    spec: { policyName: namespace, validationActions: ['Deny'] },
  };
  const file = files.manifest(secret('login', { password: 'hunter2' }));
  try {
    await cluster.apply(policy, binding);
    await cluster.until('the policy to bite', () =>
      cluster.kubectl(['create', '--dry-run=server', '-f', file]).then(
        () => false,
        () => true,
      ),
    );
    expect((await rollwright.ends('invalid', deploy(file))).message).toMatch(/too weak: \[redacted\]$/);
  } finally {
    await cluster.kubectl(['delete', '--ignore-not-found', '-f', files.manifest(policy, binding)]);
  }
});

test("a release's new admission policy does not stand in the way back", async ({
  cluster,
  files,
  rollwright,
  namespace,
}) => {
  const metadata = { name: namespace };
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] }];
  const guards = [
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: {
        matchConstraints: { namespaceSelector: onlyIn(namespace), resourceRules },
        validations: [{ expression: '!has(object.data.old)' }],
      },
    },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: namespace, validationActions: ['Deny'] },
    },
  ];
  const old = files.manifest(configMap('settings', { old: 'yes' }));
  try {
    await rollwright.ends('complete', deploy(old));
    await rollwright.ends(
      'complete',
      deploy(files.manifest(configMap('settings', { new: 'yes' }), ...guards), '--release', 'settings'),
    );
    await cluster.until('the policy to bite', () =>
      cluster.kubectl(['replace', '--dry-run=server', '-f', old]).then(
        () => false,
        () => true,
      ),
    );
    await rollwright.ends('complete', ['undo', 'release/settings']);
    expect((await cluster.get('configmaps', 'settings')).data).toEqual({ old: 'yes' });
  } finally {
    await cluster.kubectl(['delete', '--ignore-not-found', '-f', files.manifest(...guards)]);
  }
});
