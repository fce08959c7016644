import { type Command, command } from './command.js';
import { INSTALL_FLAGS, OPERATOR_FLAGS } from './flags/operator.js';
import { CHANGE_FLAGS, HISTORY_FLAGS, PODS_FLAGS, STATUS_FLAGS, UNDO_FLAGS } from './flags/verbs.js';
import { RELEASE_COMMANDS } from './release-commands.js';
import { UPGRADE_COMMANDS } from './upgrade-commands.js';

const REVISIONED = ['deployment', 'statefulset', 'daemonset', 'release'];
const EVERY_KIND = [...REVISIONED, 'replicaset'];

export const COMMANDS: readonly Command[] = [
  command({
    name: 'status',
    operands: '[TARGET...]',
    completes: { kinds: EVERY_KIND },
    summary: 'Wait for rollouts, and say why if they fail',
    description:
      'Watches each target until its pods have stayed ready, it has failed, or it needs a person to act. A target can also be a release, or an object of any other kind, such as certificate/web. With no target, it watches the whole namespace and lists the workloads in trouble first.',
    examples: [
      ['Wait for a rollout, and learn why if it fails', 'status deployment/web --timeout 5m'],
      ['See what is wrong anywhere, right now', 'status -A --watch=false'],
      ['Wait for the workloads in some files, and print JSON', 'status -f k8s/ --json'],
    ],
    flags: STATUS_FLAGS,
    run: async (invocation) => (await import('./commands/status.js')).run(invocation),
  }),
  command({
    name: 'pods',
    operands: '[TARGET...]',
    completes: { kinds: EVERY_KIND },
    summary: 'List pods with their revisions',
    description:
      'Lists the pods that the targets own, with the columns of kubectl get pods and the revision that each pod runs. With no target, it lists all pods that match the selectors.',
    examples: [
      ['List the pods of a StatefulSet', 'pods statefulset/db'],
      ['Watch a rollout replace them', 'pods deployment/web -w'],
    ],
    flags: PODS_FLAGS,
    run: async (invocation) => (await import('./commands/pods.js')).run(invocation),
  }),
  command({
    name: 'history',
    operands: 'TARGET...',
    completes: { kinds: REVISIONED },
    summary: 'List revisions, or compare two',
    description:
      'A revision is one pod template of a workload, or one deploy of a release. This lists each with its age, images and change cause, and whether it failed or is current.',
    examples: [
      ['List the revisions', 'history deployment/web'],
      ['Show the pod template of one revision', 'history deployment/web --revision 3'],
      ['Show what the last rollout changed', 'history deployment/web --diff'],
      ['Compare any two revisions', 'history deployment/web --diff=2..5'],
    ],
    flags: HISTORY_FLAGS,
    run: async (invocation) => (await import('./commands/history.js')).run(invocation),
  }),
  command({
    name: 'undo',
    operands: 'TARGET...',
    completes: { kinds: REVISIONED },
    summary: 'Go back to the last good revision',
    description:
      'For a workload, restores the newest earlier pod template that worked, and deletes a broken pod that keeps a StatefulSet stuck. For release/NAME, goes back to the revision before, as history shows it, and refuses if that would overwrite a change made by hand. It then waits for the pods. Running it again does not bring a failed revision back.',
    examples: [
      ['Go back, and wait until that is complete', 'undo deployment/web'],
      ['See what an undo would do', 'undo statefulset/db --to-revision 3 --dry-run'],
      ['Restore everything that the last deploy changed', 'undo release/web'],
      ['The same, but keep a password that was rotated since', 'undo release/web --keep secret/db'],
    ],
    flags: UNDO_FLAGS,
    run: async (invocation) => (await import('./commands/undo.js')).run(invocation),
  }),
  command({
    name: 'restart',
    operands: 'TARGET...',
    completes: { kinds: REVISIONED },
    summary: 'Replace all pods of a workload',
    description:
      "Starts a rollout of the same pod template, so the pods are replaced according to the workload's update strategy.",
    examples: [
      ['Restart, and wait for the new pods', 'restart deployment/web --wait'],
      ['Restart every Deployment with a label', 'restart deployment -l tier=edge'],
    ],
    flags: CHANGE_FLAGS,
    run: async (invocation) => (await import('./commands/restart.js')).run('restart', invocation),
  }),
  command({
    name: 'pause',
    operands: 'TARGET...',
    completes: { kinds: ['deployment', 'release'] },
    summary: 'Freeze a Deployment or a release',
    description:
      'Holds back changes to the pod template of a Deployment until it is resumed. For release/NAME, it pauses every Deployment, and blocks each deploy and undo. During a deploy, it holds the canary step.',
    examples: [
      ['Pause before making several changes', 'pause deployment/web'],
      ['Keep pipelines away during an incident', 'pause release/web'],
    ],
    flags: CHANGE_FLAGS,
    run: async (invocation) => (await import('./commands/restart.js')).run('pause', invocation),
  }),
  command({
    name: 'resume',
    operands: 'TARGET...',
    completes: { kinds: ['deployment', 'release'] },
    summary: 'End a pause',
    description:
      'Lets a paused Deployment roll out the changes that were held back. For release/NAME, it also lets deploys go on.',
    examples: [['Resume, and wait for the rollout', 'resume deployment/web --wait']],
    flags: CHANGE_FLAGS,
    run: async (invocation) => (await import('./commands/restart.js')).run('resume', invocation),
  }),
  ...RELEASE_COMMANDS,
  ...UPGRADE_COMMANDS,
  command({
    name: 'operator',
    operands: '',
    summary: 'Run the operator, which carries out upgrades',
    description:
      'Carries out what the Upgrade objects ask for, until it is stopped. It watches all namespaces, or the one that -n names, and logs JSON to standard error. To run it inside the cluster, use the install command.',
    examples: [['Serve one namespace from this machine', 'operator -n shop']],
    flags: OPERATOR_FLAGS,
    run: async (invocation) => (await import('./commands/operator.js')).run(invocation),
  }),
  command({
    name: 'install',
    operands: '',
    summary: "Print or apply the operator's manifests",
    description:
      'Prints the CRD and an admission policy, and the Namespace, ServiceAccount, RBAC and Deployment of the operator. It runs in rollwright-system, unless -n names another namespace.',
    examples: [
      ['Keep the manifests with your own', 'install --image registry.example.com/rollwright:1 > operator.yaml'],
      ['Install the operator', 'install --image registry.example.com/rollwright:1 --apply'],
      ['Let others run upgrades with no operator', 'install --crd-only --apply'],
    ],
    flags: INSTALL_FLAGS,
    run: async (invocation) => (await import('./commands/install.js')).run(invocation),
  }),
  command({
    name: 'completion',
    operands: 'SHELL',
    completes: { words: ['bash', 'zsh', 'fish'] },
    summary: 'Print a completion script for bash, zsh or fish',
    description:
      'The script completes commands, flags, kinds and contexts. It also asks the cluster for the names of namespaces, workloads and releases. Create the folder before you save the script in it.',
    examples: [
      [
        'For bash, with the bash-completion package',
        'completion bash > ~/.local/share/bash-completion/completions/rollwright',
      ],
      ['For zsh, in a folder that is in $fpath', 'completion zsh > ~/.zfunc/_rollwright'],
      ['For fish', 'completion fish > ~/.config/fish/completions/rollwright.fish'],
    ],
    flags: {},
    run: async (invocation) => (await import('./commands/completion.js')).run(invocation),
  }),
  command({
    name: '__complete',
    operands: '',
    summary: '',
    description: 'Answers the completion scripts.',
    examples: [],
    flags: {},
    run: async (invocation) => (await import('./commands/completion.js')).answer(invocation),
  }),
];
