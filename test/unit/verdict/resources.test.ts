import { describe, expect, test } from 'vitest';
import { resolveLimits } from '../../../src/verdict/limits.js';
import { assessResource } from '../../../src/verdict/resources/assess.js';
import { JudgementTime } from '../../../src/verdict/time.js';
import { deployment, service } from '../../support/objects.js';
import { ago, NOW, scene } from './scene.js';

/** Judges one state after another, each so many seconds after the change. */
function follower(context = {}) {
  let memory = {};
  return (seconds: number, object, more = {}) => {
    const found = assessResource({
      ...{ object, pods: [], events: [], nodes: [], hasStatus: true, release: {}, memory },
      context: { role: 'changed', ...context },
      limits: { ...resolveLimits(), countFrom: NOW },
      moment: new JudgementTime(NOW + seconds * 1000),
      ...more,
    });
    memory = found.memory ?? {};
    return [found.warnsAs ? 'warning' : found.outcome, ...found.causes.map(({ code }) => code)].join(' ');
  };
}

describe('a custom resource', () => {
  function widget(word?: string, generation = 2, observedGeneration?: number) {
    const [type, status, reason] = word?.split(/[=/]/) ?? [];
    const conditions = [{ type, status, reason, lastTransitionTime: ago(3600) }];
    return {
      apiVersion: 'a.io/v1',
      kind: 'Widget',
      metadata: { name: 'one', generation },
      status: word && { conditions, observedGeneration },
    };
  }

  test('fails once it has been failing for the grace, counted from the change', () => {
    const look = follower();
    expect([0, 59, 60].map((seconds) => look(seconds, widget('Ready=False/Error')))).toEqual([
      'progressing ResourceFailed',
      'progressing ResourceFailed',
      'failed ResourceFailed',
    ]);
  });

  test('gets a new grace after it has got on, and fails at the progress deadline if it never ends', () => {
    const look = follower();
    const words = [
      [0, 'Ready=False/Error'],
      [50, 'Ready=False/Creating'],
      [100, 'Ready=False/Error'],
      [600, 'Ready=False/Creating'],
    ];
    expect(words.map(([seconds, word]) => look(seconds, widget(word))).slice(2)).toEqual([
      'progressing ResourceFailed',
      'failed ProgressDeadlineExceeded',
    ]);
  });

  test('is not taken at its word while its status may be about the old spec', () => {
    const after = (word: string, seconds: number, observed?: number) =>
      follower({ before: widget(word, 1) })(seconds, widget(word, 2, observed));
    expect([after('Ready=True', 1), after('Ready=True', 10), after('Ready=True', 1, 2)]).toEqual([
      'progressing',
      'complete',
      'complete',
    ]);
    expect([after('Stalled=True', 1), after('Stalled=True', 1, 2)]).toEqual([
      'progressing ResourceFailed',
      'failed ResourceFailed',
    ]);
  });

  test('that the deploy did not change can fail it only if it was ready before', () => {
    const stalled = (before: string) =>
      follower({ role: 'unchanged', before: widget(before) })(0, widget('Stalled=True'));
    expect([stalled('Ready=True'), stalled('Stalled=True')]).toEqual([
      'failed ResourceFailed',
      'warning ResourceFailed',
    ]);
  });

  test('with no status is waited for briefly, and not at all where none can come or the time is up', () => {
    const looks = [[9], [10], [0, { hasStatus: false }], [0, { isOutOfTime: true }]];
    expect(looks.map(([seconds, more]) => follower()(seconds, widget(), more))).toEqual([
      'progressing',
      'warning',
      'warning',
      'warning',
    ]);
  });
});

describe('a Service', () => {
  const inShop = (object) => ({ ...object, metadata: { ...object.metadata, namespace: 'shop' } });
  const { pods } = scene('Deployment', [{}]);
  const web = inShop(deployment('web'));
  const had = { endpointsBefore: { targetPorts: ['8080'], areOwn: true }, workloads: [web] };
  const mistyped = inShop(service('web', { selector: { app: 'wbe' } }));

  test.each([
    ['that had endpoints and has none', had, mistyped, 'failed NoEndpoints'],
    ['that is new and selects nothing', { workloads: [web] }, mistyped, 'warning'],
    [
      "that lost someone else's pods by no change of ours",
      { role: 'unchanged', endpointsBefore: { targetPorts: ['80'] } },
      mistyped,
      'warning',
    ],
    [
      'whose pods are about to be pruned',
      { ...had, workloads: [], pruned: [web] },
      inShop(service('web')),
      'failed NoEndpoints',
    ],
    [
      'whose pods lack its named port',
      { workloads: [web] },
      inShop(service('web', { ports: [{ port: 80, targetPort: 'htp' }] })),
      'failed NoEndpoints',
    ],
    ['that waits for a load balancer', had, inShop(service('web', { type: 'LoadBalancer' })), 'warning'],
    ['with a ready pod', had, inShop(service('web')), 'complete'],
  ])('%s', (_, context, object, verdict) => {
    expect(follower(context)(0, object, { pods })).toBe(verdict);
  });

  test('whose workload has no replicas gets only a warning', () => {
    expect(follower(had)(0, inShop(service('web')))).toBe('warning');
  });

  test('is given the grace while the release may still bring pods, and more while a part of it starts', () => {
    const after = (release: object) => {
      const look = follower(had);
      return [0, 60].map((seconds) => look(seconds, mistyped, { release }).split(' ')[0]);
    };
    expect(after({ isBusy: true })).toEqual(['progressing', 'failed']);
    expect(after({ isBusy: true, isStarting: true })).toEqual(['progressing', 'progressing']);
  });
});
