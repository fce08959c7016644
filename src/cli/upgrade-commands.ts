import { type Command, type CommandGroup, command } from './command.js';
import { toggle } from './flags/flag.js';
import { WAITING } from './flags/groups.js';
import { maxPause, START_FLAGS } from './flags/upgrade.js';

const verbs = () => import('./commands/upgrade.js');
const group: CommandGroup = {
  name: 'upgrade',
  description:
    'Moves a StatefulSet that runs Redis, Valkey, PostgreSQL or Infinispan to a new version, with its data. ' +
    'The StatefulSet that you have is called blue, and its copy with the new version is called green. ' +
    'An upgrade copies the data to green and switches the Services to it. You then commit, which removes blue, or roll back. ' +
    'An upgrade has the name of its blue StatefulSet.',
};
const common = { group, operands: 'NAME', completes: { kinds: ['statefulset'] } };

export const UPGRADE_COMMANDS: readonly Command[] = [
  command({
    ...common,
    name: 'upgrade start',
    operands: 'statefulset/NAME',
    summary: 'Move a StatefulSet to a new version, with its data',
    description:
      'Creates a second StatefulSet (green) beside yours (blue), copies the data to it, and moves the Services. Redis, Valkey and PostgreSQL keep every acknowledged write; for the limits with Infinispan, see docs/infinispan.md. If the command is interrupted, run it again to resume.',
    examples: [
      [
        'Check that an upgrade is possible, and change nothing',
        'upgrade start statefulset/cache --driver redis --image redis:8.6.2 --dry-run',
      ],
      ['Copy the data, and switch', 'upgrade start statefulset/cache --driver redis --image redis:8.6.2'],
      [
        'Build green from a chart, as helm upgrade would render it',
        'upgrade start statefulset/cache-redis-master --driver redis --chart bitnami/redis --reuse-values --set image.tag=8.6.2',
      ],
      [
        'Prepare larger volumes, and switch later',
        'upgrade start statefulset/cache --driver redis --patch larger.yaml --until prepared',
      ],
    ],
    flags: START_FLAGS,
    run: async (invocation) => (await verbs()).start(invocation),
  }),
  command({
    ...common,
    name: 'upgrade status',
    summary: 'Show how far an upgrade is and whether a rollback is safe, and go on with it',
    description:
      'Shows the phase, how much data has been copied, how far the copy is behind, and whether a rollback would keep every write. If the upgrade was interrupted and no operator is running, this command also resumes it, unless you pass --watch=false.',
    examples: [['See how far it is, and what you can do next', 'upgrade status cache']],
    flags: {
      watch: toggle('Wait until the upgrade has no more to do; false only shows its state (default: true)', {
        short: 'w',
      }),
      ...WAITING,
    },
    run: async (invocation) => (await verbs()).runUpgradeCommand('status', invocation),
  }),
  command({
    ...common,
    name: 'upgrade switch',
    summary: 'Move the traffic to the new version (green)',
    description:
      'Continues an upgrade that was started with --until prepared. It stops writes for a moment and moves the Services to the new StatefulSet (green). The old one (blue) stays, so that you can roll back.',
    examples: [['Switch an upgrade that is prepared', 'upgrade switch cache']],
    flags: { maxPause, ...WAITING },
    run: async (invocation) => (await verbs()).runUpgradeCommand('switch', invocation),
  }),
  command({
    ...common,
    name: 'upgrade rollback',
    summary: 'Go back to the old version (blue), with the writes made since',
    description:
      'Moves the traffic back to the old StatefulSet (blue), and restores the selectors of the Services. It removes the new StatefulSet (green), but keeps its volumes unless you pass --delete-volumes. It refuses if writes would be lost.',
    examples: [['Go back to the old version', 'upgrade rollback cache']],
    flags: {
      force: toggle('Go back even if that loses writes'),
      deleteVolumes: toggle('Delete the volume claims of the new StatefulSet'),
      maxPause,
      ...WAITING,
    },
    run: async (invocation) => (await verbs()).runUpgradeCommand('rollback', invocation),
  }),
  command({
    ...common,
    name: 'upgrade commit',
    summary: 'Remove the old version (blue), and end the upgrade',
    description:
      'Removes the old StatefulSet (blue), but keeps its volumes. It prints the manifests that now describe the cluster, for you to put in place of yours. You cannot roll back after a commit.',
    examples: [
      ['Commit, and keep the new manifests', 'upgrade commit cache > committed.yaml'],
      [
        'End under the old name, so that your files need only the new image',
        'upgrade commit cache --keep-name --delete-volumes',
      ],
    ],
    flags: {
      keepName: toggle('Move the data once more, to a StatefulSet with the original name; needs --delete-volumes'),
      deleteVolumes: toggle('Delete the volume claims of the old StatefulSet'),
      maxPause,
      ...WAITING,
    },
    run: async (invocation) => (await verbs()).runUpgradeCommand('commit', invocation),
  }),
];
