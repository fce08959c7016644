import { type Command, command } from './command.js';
import { toggle } from './flags/flag.js';
import { WAITING } from './flags/groups.js';
import { START_FLAGS } from './flags/upgrade.js';

const verbs = () => import('./commands/upgrade.js');
const common = { operands: 'NAME', completes: { kinds: ['statefulset'] } };

export const UPGRADE_COMMANDS: readonly Command[] = [
  command({
    ...common,
    name: 'upgrade start',
    operands: 'statefulset/NAME',
    summary: 'Move a StatefulSet to a new version, with its data',
    description:
      'Makes a copy (green) of the StatefulSet (blue), copies the data, and moves the Services without losing an acknowledged write. Run it again to resume.',
    examples: [
      ['Check that it can be done', 'upgrade start statefulset/cache --driver redis --image redis:8.6.2 --dry-run'],
      ['Copy the data, and switch', 'upgrade start statefulset/cache --driver redis --image redis:8.6.2'],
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
    summary: 'Follow an upgrade, and check its way back',
    description:
      'Shows the phase, the copy and the lag, and whether a rollback would keep every write. With no operator, it carries on with an upgrade that was cut short.',
    examples: [['See where it stands, and what can follow', 'upgrade status cache']],
    flags: { watch: toggle('Wait until it is at rest; false only looks (default: true)', { short: 'w' }), ...WAITING },
    run: async (invocation) => (await verbs()).steer('status', invocation),
  }),
  command({
    ...common,
    name: 'upgrade switch',
    summary: 'Move the traffic of a prepared upgrade to green',
    description: 'Stops the writes for a moment, moves the Services to green, and has blue follow it.',
    examples: [['Switch', 'upgrade switch cache']],
    flags: WAITING,
    run: async (invocation) => (await verbs()).steer('switch', invocation),
  }),
  command({
    ...common,
    name: 'upgrade rollback',
    summary: 'Go back to blue, with the writes made since',
    description:
      'Moves the traffic back, removes green but not its volumes, and restores the selectors. It refuses where writes would be lost.',
    examples: [['Go back', 'upgrade rollback cache']],
    flags: { force: toggle('Go back even where that loses writes'), ...WAITING },
    run: async (invocation) => (await verbs()).steer('rollback', invocation),
  }),
  command({
    ...common,
    name: 'upgrade commit',
    summary: 'Remove blue, and end the upgrade',
    description:
      'Removes blue but not its volumes, and prints the manifests that now describe the cluster. There is no rollback after it.',
    examples: [
      ['Commit, and keep the new manifests', 'upgrade commit cache > committed.yaml'],
      [
        'End under the old name, so that your files need only the new image',
        'upgrade commit cache --keep-name --delete-volumes',
      ],
    ],
    flags: {
      keepName: toggle("Switch once more, to a StatefulSet with blue's name; needs --delete-volumes"),
      deleteVolumes: toggle("Delete blue's volume claims"),
      ...WAITING,
    },
    run: async (invocation) => (await verbs()).steer('commit', invocation),
  }),
];
