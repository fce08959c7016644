import type { Command } from './command.js';
import { command } from './command.js';
import { ABORT_FLAGS, DEPLOY_FLAGS, DIFF_FLAGS, PROMOTE_FLAGS, RELEASES_FLAGS, REMOVE_FLAGS } from './flags/verbs.js';

export const RELEASE_COMMANDS: readonly Command[] = [
  command({
    name: 'deploy',
    operands: '',
    summary: 'Apply files or a chart, wait for the rollout, and go back if it fails',
    description:
      'Applies every object in the files or the Helm chart, and waits until the pods have stayed ready. If the rollout fails, times out or is interrupted, it puts back what it changed. The objects that you deploy together are called a release.',
    examples: [
      ['Ship a folder of manifests', 'deploy -f k8s/ --timeout 10m'],
      ['Ship a chart, as helm upgrade --install would', 'deploy --chart ./chart --release shop --values prod.yaml'],
      ['See what would change', 'deploy -f k8s/ --dry-run'],
      ['Try one pod, then half, checking each time', 'deploy -f k8s/ --steps 1,50% --check-http 8080/healthz'],
    ],
    flags: DEPLOY_FLAGS,
    run: async (invocation) => (await import('./commands/deploy.js')).run(invocation),
  }),
  command({
    name: 'promote',
    operands: 'release/NAME',
    completes: { kinds: ['release'] },
    summary: "End the hold of a running deploy's canary step",
    description: 'Lets the deploy go on from the step that it is at, as soon as its checks pass. It returns at once.',
    examples: [['Skip all remaining steps', 'promote release/web --full']],
    flags: PROMOTE_FLAGS,
    run: async (invocation) => (await import('./commands/steer.js')).runPromote(invocation),
  }),
  command({
    name: 'abort',
    operands: 'release/NAME',
    completes: { kinds: ['release'] },
    summary: 'Stop a running deploy, and go back',
    description:
      'Has the running deploy restore the release, and waits for that. If the deploy was killed, it restores the release itself. It never takes back a deploy that has completed.',
    examples: [['Take a canary back', 'abort release/web']],
    flags: ABORT_FLAGS,
    run: async (invocation) => (await import('./commands/steer.js')).runAbort(invocation),
  }),
  command({
    name: 'diff',
    operands: '[release/NAME]',
    completes: { kinds: ['release'] },
    summary: 'Compare the live objects with files, a chart or a release',
    description:
      'Shows how the live objects differ from some files, from a chart, or from the current revision of a release. That includes what people have added by hand. It exits with 1 if anything differs, as kubectl diff does.',
    examples: [
      ['See what has been changed by hand', 'diff release/web'],
      ['Compare with the files', 'diff -f k8s/'],
    ],
    flags: DIFF_FLAGS,
    run: async (invocation) => (await import('./commands/diff.js')).run(invocation),
  }),
  command({
    name: 'releases',
    operands: '',
    summary: 'List the releases',
    description: "Lists the releases in the namespace, Helm's too, each with its revision and its state.",
    examples: [['List those of every namespace', 'releases -A']],
    flags: RELEASES_FLAGS,
    run: async (invocation) => (await import('./commands/releases.js')).run(invocation),
  }),
  command({
    name: 'remove',
    alias: 'uninstall',
    operands: 'release/NAME',
    completes: { kinds: ['release'] },
    summary: 'Delete the objects of a release, so that undo brings them back',
    description:
      'Deletes all that a prune would, and so keeps volume claims and whatever else could take data with it. For a chart it runs the delete hooks. It can also be called as uninstall.',
    examples: [['See what would be deleted', 'remove release/web --dry-run']],
    flags: REMOVE_FLAGS,
    run: async (invocation) => (await import('./commands/deploy.js')).runRemove(invocation),
  }),
];
